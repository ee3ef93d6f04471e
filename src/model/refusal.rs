//! How hosts that the sandbox has refused are named, wherever that is.

/// The proxy's status line says this, since most programs show no more of the answer to a CONNECT.
pub const REASON: &str = "Refused by the sandbox";
const OPENING: &str = "the sandbox refused";

/// Names the hosts, each as `sandbox.hosts` would list it, with the line that would allow them.
pub fn in_words(hosts: &[String]) -> String {
    let them = if hosts.len() == 1 { "it" } else { "them" };
    let list = Vec::from_iter(hosts.iter().map(|host| format!("\"{host}\""))).join(", ");
    format!(r#"{OPENING} {}; to allow {them}, add to the config: "sandbox": {{"hosts": [{list}]}}"#, hosts.join(", "))
}

/// Whether a program's error repeats what the proxy has told it.
pub fn is_quoted_in(error: &str) -> bool {
    error.contains(REASON) || error.contains(OPENING)
}
