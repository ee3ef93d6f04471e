//! One command's way out: an HTTP proxy on its loopback, and the ports of this machine that it may use.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use http_body_util::{Either, Empty, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{CONNECTION, HOST, HeaderMap, HeaderValue, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use super::dial::{Connection, Setback, dial};
use super::entrance::Entrance;
use super::policy::{Network, Traffic};
use super::rules::{Destination, LOCALHOST};
use crate::model::refusal;

pub const PROXY_HOST: &str = "127.0.0.1";
/// It is above the ports that Linux hands out by itself, and no usual server has it.
pub const PROXY_PORT: u16 = 61080;
/// More wait their turn, so that one command cannot use up the files that the loop may open.
const MOST_CONNECTIONS: usize = 256;
const BUFFER_BYTES: usize = 64 << 10;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

type Reply = Response<Either<Incoming, Full<Bytes>>>;
/// One of the `MOST_CONNECTIONS`.
type Turn = Arc<OwnedSemaphorePermit>;

/// Dropping it ends all of its connections.
pub struct Tunnel {
    pub socket: PathBuf,
    pub ports: Vec<u16>,
    pub variables: Vec<(String, String)>,
    _is_open: watch::Sender<()>,
}

impl Tunnel {
    /// Waits at `socket` for the ports of a command that is about to start.
    pub fn open(socket: &Path, network: &Arc<Network>, traffic: &Arc<Traffic>) -> io::Result<Self> {
        let entrance = Entrance::open(socket)?;
        let (is_open, closing) = watch::channel(());
        let turns = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        let server = Server { network: network.clone(), traffic: traffic.clone(), closing, turns };
        server.clone().spawn(async move {
            for listener in entrance.ports().await.unwrap_or_default() {
                server.spawn(server.clone().attend(listener));
            }
        });
        let policy = network.policy();
        let mut ports = policy.local_ports();
        ports.extend(traffic.local_ports().chain([PROXY_PORT]));
        let variables = [usual_variables(), policy.variables.clone()].concat();
        Ok(Self { socket: socket.to_owned(), ports: Vec::from_iter(ports), variables, _is_open: is_open })
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket);
    }
}

fn usual_variables() -> Vec<(String, String)> {
    let proxy = format!("http://{PROXY_HOST}:{PROXY_PORT}");
    let own_loopback = "localhost,127.0.0.1,::1,0.0.0.0,.localhost";
    let variables =
        [("HTTP_PROXY", &*proxy), ("HTTPS_PROXY", &proxy), ("ALL_PROXY", &proxy), ("NO_PROXY", own_loopback)];
    let in_both_cases =
        |(name, value): (&str, &str)| [name.to_owned(), name.to_lowercase()].map(|it| (it, value.into()));
    variables.into_iter().flat_map(in_both_cases).collect()
}

#[derive(Clone)]
struct Server {
    network: Arc<Network>,
    traffic: Arc<Traffic>,
    closing: watch::Receiver<()>,
    turns: Arc<Semaphore>,
}

impl Server {
    /// The work ends with the tunnel at the latest.
    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        let mut closing = self.closing.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = work => {}
                _ = closing.changed() => {}
            }
        });
    }

    async fn attend(self, listener: TcpListener) -> io::Result<()> {
        let port = listener.local_addr()?.port();
        loop {
            let Ok((inside, _)) = listener.accept().await else {
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
                continue;
            };
            let turn = Arc::new(self.turns.clone().acquire_owned().await.map_err(io::Error::other)?);
            let _ = inside.set_nodelay(true);
            if port == PROXY_PORT {
                self.spawn(self.clone().be_a_proxy(inside, turn));
            } else {
                self.spawn(self.clone().be_a_plain_port(inside, port, turn));
            }
        }
    }

    async fn be_a_plain_port(self, inside: TcpStream, port: u16, turn: Turn) {
        let to = Destination { name: LOCALHOST.into(), port };
        match self.connect(&to, "http").await {
            Ok(outside) => {
                self.network.policy().note_reached(&self.traffic, &to);
                join(inside, outside.stream, turn).await;
            }
            Err(_) => self.traffic.note_unreachable(&to),
        }
    }

    async fn be_a_proxy(self, inside: TcpStream, turn: Turn) {
        let service = service_fn(move |request| {
            let (server, turn) = (self.clone(), turn.clone());
            async move { Ok::<_, Infallible>(server.answer(request, turn).await) }
        });
        let mut builder = hyper::server::conn::http1::Builder::new();
        builder.preserve_header_case(true).half_close(true);
        let _ = builder.serve_connection(TokioIo::new(inside), service).with_upgrades().await;
    }

    async fn answer(&self, request: Request<Incoming>, turn: Turn) -> Reply {
        let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
        let port = if is_tunnel {
            uri.port_u16()
        } else {
            uri.scheme_str().filter(|it| *it == "http").map(|_| uri.port_u16().unwrap_or(80))
        };
        let Some(to) = uri.host().zip(port).and_then(|(name, port)| Destination::new(name, port)) else {
            return reply(
                StatusCode::BAD_REQUEST,
                "this proxy takes CONNECT, and requests for http:// addresses\n".into(),
            );
        };
        let answered = if is_tunnel { self.tunnel(request, &to, turn).await } else { self.pass_on(request, &to).await };
        match answered {
            Ok(reply) => {
                self.network.policy().note_reached(&self.traffic, &to);
                reply
            }
            Err(Setback::Refused) => {
                self.network.policy().note_refused(&self.traffic, &to);
                let mut reply = reply(StatusCode::FORBIDDEN, refusal::in_words(&[to.entry()]) + "\n");
                reply.extensions_mut().insert(hyper::ext::ReasonPhrase::from_static(refusal::REASON.as_bytes()));
                reply
            }
            Err(Setback::Unreachable(error)) => {
                self.traffic.note_unreachable(&to);
                reply(StatusCode::BAD_GATEWAY, format!("cannot reach {}: {error}\n", to.authority()))
            }
        }
    }

    /// A name that is not admitted is not even looked up, since that could carry data out.
    async fn connect(&self, to: &Destination, scheme: &str) -> Result<Connection, Setback> {
        let origin = self.network.policy().admission(&self.traffic, to);
        dial(to, origin.ok_or(Setback::Refused)?, scheme).await
    }

    async fn tunnel(&self, request: Request<Incoming>, to: &Destination, turn: Turn) -> Result<Reply, Setback> {
        let Connection { stream, proxy } = self.connect(to, if to.port == 80 { "http" } else { "https" }).await?;
        let Some(proxy) = proxy else { return Ok(self.join_later(request, stream, turn)) };
        let mut onward = Request::connect(to.authority()).header(HOST, to.authority());
        if let Some(login) = proxy.basic_auth() {
            onward = onward.header(PROXY_AUTHORIZATION, login);
        }
        let onward = onward.body(Empty::<Bytes>::new()).map_err(io::Error::other)?;
        let answer = self.client(stream).await?.send_request(onward).await.map_err(io::Error::other)?;
        if !answer.status().is_success() {
            return Err(io::Error::other(format!("your proxy answers {}", answer.status())).into());
        }
        let outside = hyper::upgrade::on(answer).await.map_err(io::Error::other)?;
        Ok(self.join_later(request, TokioIo::new(outside), turn))
    }

    /// Returns the reply after which the command's connection leads to `outside`.
    fn join_later(
        &self,
        request: Request<Incoming>,
        outside: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        turn: Turn,
    ) -> Reply {
        self.spawn(async move {
            if let Ok(inside) = hyper::upgrade::on(request).await {
                join(TokioIo::new(inside), outside, turn).await;
            }
        });
        reply(StatusCode::OK, String::new())
    }

    /// Each plain request is judged by itself, and has a connection of its own.
    async fn pass_on(&self, mut request: Request<Incoming>, to: &Destination) -> Result<Reply, Setback> {
        let Connection { stream, proxy } = self.connect(to, "http").await?;
        // The request names no other host than the one that was judged.
        let host = if to.port == 80 { to.entry() } else { to.authority() };
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let target = if proxy.is_some() { format!("http://{host}{path}") } else { path.to_owned() };
        *request.uri_mut() = target.parse::<Uri>().map_err(io::Error::other)?;
        let headers = request.headers_mut();
        remove_headers_of_the_hop(headers);
        headers.insert(HOST, HeaderValue::try_from(host).map_err(io::Error::other)?);
        if let Some(login) = proxy.as_ref().and_then(|proxy| proxy.basic_auth()) {
            headers.insert(PROXY_AUTHORIZATION, login.clone());
        }
        let mut answer = self.client(stream).await?.send_request(request).await.map_err(io::Error::other)?;
        remove_headers_of_the_hop(answer.headers_mut());
        Ok(answer.map(Either::Left))
    }

    async fn client<B>(&self, stream: TcpStream) -> io::Result<SendRequest<B>>
    where
        B: Body<Data: Send, Error: std::error::Error + Send + Sync> + Send + 'static,
    {
        let mut builder = hyper::client::conn::http1::Builder::new();
        let handshake = builder.preserve_header_case(true).handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(io::Error::other)?;
        self.spawn(connection.with_upgrades());
        Ok(sender)
    }
}

fn remove_headers_of_the_hop(headers: &mut HeaderMap) {
    for name in [CONNECTION.as_str(), PROXY_AUTHORIZATION.as_str(), "proxy-connection", "keep-alive", "upgrade"] {
        headers.remove(name);
    }
}

fn reply(status: StatusCode, text: String) -> Reply {
    let mut reply = Response::new(Either::Right(Full::from(text)));
    *reply.status_mut() = status;
    reply
}

async fn join(
    mut inside: impl AsyncRead + AsyncWrite + Unpin,
    mut outside: impl AsyncRead + AsyncWrite + Unpin,
    _turn: Turn,
) {
    let _ = tokio::io::copy_bidirectional_with_sizes(&mut inside, &mut outside, BUFFER_BYTES, BUFFER_BYTES).await;
}
