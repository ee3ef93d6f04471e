# shellcheck shell=bash
# Runs its arguments on a made-up network. It must start in new network, mount and process namespaces.
# server.py plays every host, and notes each request in $OUT/served.
set -eu
PATH=$PATH:/usr/sbin:/sbin
server=$1
shift
cat >"$OUT/hosts" <<END
127.0.0.1 localhost loopback.test
203.0.113.1 this-machine.test
203.0.113.7 a.test b.test c.test sub.wild.test
10.0.0.7 private.test private.wild.test registry.test proxy.test
END
mount --bind "$OUT/hosts" /etc/hosts
ip link set lo up

mkfifo "$OUT/ready"
exec 3<>"$OUT/ready"
python3 "$server" 5432 >&3 &
unshare -n python3 "$server" 80 443 3128 >&3 &
elsewhere=$!
read -r -t 300 <&3
read -r -t 300 <&3
exec 3<&-
rm "$OUT/ready"

ip link add near type veth peer name far netns "$elsewhere"
ip -batch - <<END
address add 203.0.113.1/24 dev near
address add 10.0.0.1/24 dev near
link set near up
END
nsenter -t "$elsewhere" -n ip -batch - <<END
address add 203.0.113.7/24 dev far
address add 10.0.0.7/24 dev far
link set far up
link set lo up
END
status=0
"$@" || status=$?
exit "$status"
