//! What a closed network costs: for each call, and for a large download from a server in this process.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::fixture::{Fixture, median};
use crate::{Row, Target};

const MEGABYTES: usize = 100;

pub fn measure() -> Vec<Row> {
    let port = serve();
    let closed = json!([format!("localhost:{port}")]);
    let [open_call, closed_call] = [json!(["*"]), closed.clone()].map(|hosts| {
        let events = fixture(40, hosts, ": test").events(&["--sandbox"]);
        milliseconds(&events, "agent-finished")
    });
    let download = |hosts: Value, options: &str| {
        let gate = format!("curl --fail --silent --output /dev/null {options} http://localhost:{port}/");
        milliseconds(&fixture(6, hosts, &gate).events(&["--sandbox"]), "gate-finished")
    };
    let row = |what: &str, value| Row(what.into(), value, Target::None);
    vec![
        row("a closed network adds to each call (ms)", closed_call - open_call),
        row("a gate that downloads 100 MB, network open (ms)", download(json!(["*"]), "")),
        row("the same through the tunnel, as with TLS (ms)", download(closed.clone(), "--noproxy '' --proxytunnel")),
        row("the same as plain HTTP (ms)", download(closed.clone(), "--noproxy ''")),
        row("the same from a listed port (ms)", download(closed, "")),
    ]
}

fn fixture(tasks: usize, hosts: Value, gate: &str) -> Fixture {
    Fixture::new(tasks).config(json!({"gates": {"test": gate}, "sandbox": {"hosts": hosts}})).commit()
}

/// The median time of the events with this name.
fn milliseconds(events: &[Value], name: &str) -> f64 {
    let named = events.iter().filter(|event| event["event"] == name);
    median(named.filter_map(|event| event["seconds"].as_f64()).collect()) * 1000.0
}

/// Answers every request with the download, and returns its port.
fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let megabyte = vec![b'x'; 1_000_000];
        for mut stream in listener.incoming().flatten() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", MEGABYTES * megabyte.len()).unwrap();
            (0..MEGABYTES).for_each(|_| stream.write_all(&megabyte).unwrap());
        }
    });
    port
}
