//! A web server on loopback, which remembers what it is sent.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

/// It serves until the test's process ends.
pub struct Site {
    /// Its port on 127.0.0.1.
    pub port: u16,
    heard: Arc<Mutex<Vec<Heard>>>,
}

/// One request.
#[derive(Clone, Debug)]
pub struct Heard {
    /// Its first line without the version, as in `GET /path`.
    pub line: String,
    /// Names, in lower case, and values.
    pub headers: Vec<(String, String)>,
    /// Its body.
    pub body: String,
    /// Which connection it came on, counted from 0.
    pub connection: usize,
}

impl Heard {
    /// The value of a header, or nothing.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value)
    }
}

type Answer = dyn Fn(&Heard) -> Vec<u8> + Send + Sync;

impl Site {
    /// `answer` gives the whole response. If that is empty, the connection is closed.
    pub fn new(answer: impl Fn(&Heard) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let site = Self { port: listener.local_addr().expect("it is bound").port(), heard: Arc::default() };
        let (heard, answer): (_, Arc<Answer>) = (site.heard.clone(), Arc::new(answer));
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let (heard, answer) = (heard.clone(), answer.clone());
                thread::spawn(move || serve(stream, connection, &heard, &*answer));
            }
        });
        site
    }

    /// A response. `head` is what follows `HTTP/1.1`, with `|` between its lines.
    pub fn response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
        let (head, body) = (head.replace('|', "\r\n"), body.as_ref());
        [format!("HTTP/1.1 {head}\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
    }

    /// Its origin.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The requests so far.
    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().expect("nothing panics with the lock").clone()
    }
}

fn serve(stream: TcpStream, connection: usize, all: &Mutex<Vec<Heard>>, answer: &Answer) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let Some(line) = head.next().map(|line| line.replace(" HTTP/1.1", "")) else { return Ok(()) };
        let headers =
            head.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.into())));
        let mut heard = Heard { line, headers: headers.collect(), body: String::new(), connection };
        let length = heard.header("content-length").parse().unwrap_or(0);
        stream.by_ref().take(length).read_to_string(&mut heard.body)?;
        while heard.header("transfer-encoding") == "chunked" {
            let mut line = String::new();
            stream.read_line(&mut line)?;
            let size = u64::from_str_radix(line.trim(), 16).unwrap_or(0);
            stream.by_ref().take(size).read_to_string(&mut heard.body).and_then(|_| stream.read_line(&mut line))?;
            if size == 0 {
                break;
            }
        }
        all.lock().expect("nothing panics with the lock").push(heard.clone());
        let response = answer(&heard);
        if response.is_empty() {
            return Ok(());
        }
        stream.get_mut().write_all(&response)?;
    }
}
