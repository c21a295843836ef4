//! Mail, to a server that fails at each point of the exchange.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::{Value, json};

use crate::support::{Folder, fault_of};

const HANG_UP: &str = "hang up";
const STALL: &str = "stall";

/// The recipients of the mails that a server has taken.
type Taken = Arc<Mutex<Vec<String>>>;

/// A server that accepts everything, but gives `reply` to a line that starts with `at`. Returns its address.
fn server(at: &'static str, reply: &'static str) -> (String, Taken) {
    let (listener, taken) = (TcpListener::bind("127.0.0.1:0").unwrap(), Taken::default());
    let found = (listener.local_addr().unwrap().to_string(), taken.clone());
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let taken = taken.clone();
            thread::spawn(move || serve(&stream, (at, reply), &taken));
        }
    });
    found
}

fn serve(mut stream: &TcpStream, (at, reply): (&str, &str), taken: &Taken) -> std::io::Result<()> {
    let (mut lines, mut to) = (BufReader::new(stream).lines().map_while(Result::ok), Vec::new());
    stream.write_all(b"220 ready\r\n")?;
    let mut is_in_content = false;
    lines.try_for_each(|line| {
        let answer = match &*line {
            _ if line.starts_with(at) => reply,
            "." => {
                is_in_content = false;
                taken.lock().unwrap().append(&mut to);
                "250 taken"
            }
            _ if is_in_content => STALL,
            "DATA" => {
                is_in_content = true;
                "354 go on"
            }
            _ => {
                to.extend(line.strip_prefix("RCPT TO:").map(String::from));
                "250 fine"
            }
        };
        match answer {
            STALL => Ok(()),
            HANG_UP => Err(std::io::ErrorKind::ConnectionAborted.into()),
            _ => stream.write_all(format!("{answer}\r\n").as_bytes()),
        }
    })
}

fn sending_once(address: &str, timeout: &str) -> Folder {
    let folder = Folder::new(&format!(
        "components.post = {{ source = 'builtin:mail', timeout = '{timeout}' }}
         mail = {{ url = 'smtp://{address}', from = 'shop@example.com' }}"
    ));
    folder.write(
        "processes/send.yaml",
        "process: send\nsteps: [{ call: post.send, with: '${input}', at-most-once: true }]",
    );
    folder
}

fn mail() -> Value {
    json!({ "to": "ada@example.com", "subject": "Grüße", "text": "Grüße" })
}

#[tokio::test]
async fn only_a_mail_that_may_have_been_taken_has_an_unknown_outcome() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let plain = server("QUIT", HANG_UP).0;
    for (address, timeout, name, retryable) in [
        (closed, "1m", "mail-failed", true),
        (format!("{plain}?tls=required"), "1m", "mail-failed", true),
        (format!("ada:pw@{plain}"), "1m", "mail-failed", true),
        (server("EHLO", STALL).0, "50ms", "timeout", true),
        (server("RCPT", "550 unknown").0, "1m", "mail-failed", false),
        (server("DATA", HANG_UP).0, "1m", "mail-failed", true),
        (server(".", "451 later").0, "1m", "mail-failed", true),
        (server(".", HANG_UP).0, "1m", "outcome-unknown", false),
    ] {
        let folder = sending_once(&address, timeout);
        let fault = fault_of(&folder.open().await, "send", mail()).await;
        assert_eq!((&*fault.name, fault.retryable), (name, retryable), "{fault}");
    }
}

#[tokio::test]
async fn a_mail_that_is_taken_is_sent_though_the_server_then_stalls() {
    let (address, taken) = server("QUIT", STALL);
    let folder = sending_once(&address, "30s");
    folder.open().await.run::<Value>("send", &mail()).await.unwrap();
    assert_eq!(*taken.lock().unwrap(), ["<ada@example.com>"]);
}

#[tokio::test]
async fn an_administrator_is_told_though_anothers_address_is_refused() {
    let (address, taken) = server("RCPT TO:<gone@", "550 unknown");
    let folder = Folder::new(&format!(
        "archive = {{ after = '0s', create-folder = false }}
         mail = {{ url = 'smtp://{address}', from = 'shop@example.com', admin = 'gone@example.com, ops@example.com' }}"
    ));
    let engine = folder.write("processes/kept.yaml", "process: kept\nmode: stateful\nsteps: [{ end: 1 }]").open().await;
    engine.run::<Value>("kept", &()).await.unwrap();
    engine.archive().await.unwrap_err();
    assert_eq!(*taken.lock().unwrap(), ["<ops@example.com>"]);
}
