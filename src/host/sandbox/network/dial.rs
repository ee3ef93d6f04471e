//! Connects to a host that the policy admits, directly or through the user's own proxy.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::LazyLock;
use std::time::Duration;

use futures_util::future::select_ok;
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::net::TcpStream;

use super::rules::{Destination, Origin, is_public};

const TIMEOUT: Duration = Duration::from_secs(30);
/// The head start that each of a host's addresses has on the next, which is all that a dead one costs.
const HEAD_START: Duration = Duration::from_millis(250);

/// What `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY` say.
static USERS_PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

pub(super) enum Setback {
    Refused,
    Unreachable(io::Error),
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Unreachable(error)
    }
}

pub(super) struct Connection {
    pub stream: TcpStream,
    /// If there is one, the stream leads to this proxy.
    pub proxy: Option<Intercept>,
}

/// The scheme of a proxy that the user's variables name and the tunnel cannot speak to.
pub fn unusable_proxy() -> Option<String> {
    let samples = ["http://host.invalid", "https://host.invalid"].map(Uri::from_static);
    let proxies = samples.iter().filter_map(|sample| USERS_PROXIES.intercept(sample));
    proxies.filter_map(|proxy| proxy.uri().scheme_str().map(str::to_owned)).find(|scheme| scheme != "http")
}

/// `scheme` chooses among the user's proxies.
pub(super) async fn dial(to: &Destination, origin: Origin, scheme: &str) -> Result<Connection, Setback> {
    let address: Uri = format!("{scheme}://{}", to.authority()).parse().map_err(io::Error::other)?;
    let proxy = USERS_PROXIES.intercept(&address).filter(|_| !to.is_localhost());
    let connecting = async {
        let Some(proxy) = proxy else {
            let addresses = fit_for(origin, resolve(to).await?)?;
            return Ok(Connection { stream: connect(addresses).await?, proxy: None });
        };
        // Behind a proxy, public names often have no address here.
        if origin != Origin::User
            && let Ok(addresses) = resolve(to).await
        {
            fit_for(origin, addresses)?;
        }
        let at = Destination::new(proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80));
        let at = at.ok_or_else(|| io::Error::other("your proxy's address cannot be read"))?;
        Ok(Connection { stream: connect(resolve(&at).await?).await?, proxy: Some(proxy) })
    };
    tokio::time::timeout(TIMEOUT, connecting).await.map_err(io::Error::from)?
}

async fn resolve(to: &Destination) -> io::Result<Vec<SocketAddr>> {
    if to.is_localhost() {
        return Ok(vec![(Ipv4Addr::LOCALHOST, to.port).into(), (Ipv6Addr::LOCALHOST, to.port).into()]);
    }
    Ok(tokio::net::lookup_host((to.name.as_str(), to.port)).await?.collect())
}

/// The connection goes to the very addresses that are judged here, so a name cannot change its mind in between.
fn fit_for(origin: Origin, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, Setback> {
    // Only an address of this machine can be bound.
    let is_elsewhere = |address: &SocketAddr| UdpSocket::bind((address.ip().to_canonical(), 0)).is_err();
    addresses.retain(|address| origin == Origin::User || (is_public(address.ip()) && is_elsewhere(address)));
    if addresses.is_empty() { Err(Setback::Refused) } else { Ok(addresses) }
}

async fn connect(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    if addresses.is_empty() {
        return Err(io::ErrorKind::NotFound.into());
    }
    let attempt = |(address, position): (SocketAddr, u32)| {
        Box::pin(async move {
            if position > 0 && !address.ip().is_loopback() {
                tokio::time::sleep(HEAD_START * position).await;
            }
            TcpStream::connect(address).await
        })
    };
    let (stream, _) = select_ok(addresses.into_iter().zip(0..).map(attempt)).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
