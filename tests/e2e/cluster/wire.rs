//! A way to the database that can be cut.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread,
    time::Duration,
};

#[derive(Clone)]
pub struct Wire {
    pub port: u16,
    is_dark: Arc<AtomicBool>,
    ends: Arc<Mutex<Vec<TcpStream>>>,
}

impl Wire {
    pub fn to(database: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let wire = Self { port: listener.local_addr().unwrap().port(), is_dark: Arc::default(), ends: Arc::default() };
        let this = wire.clone();
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Ok(far) = TcpStream::connect(("127.0.0.1", database)) else { continue };
                for (from, to) in [(&near, &far), (&far, &near)] {
                    let (this, from, to) = (this.clone(), from.try_clone().unwrap(), to.try_clone().unwrap());
                    thread::spawn(move || this.carry(from, to));
                }
                this.ends.lock().unwrap().push(near);
            }
        });
        wire
    }

    fn carry(&self, mut from: TcpStream, mut to: TcpStream) {
        let mut buffer = vec![0; 1 << 16];
        drop(to.set_nodelay(true));
        loop {
            let size = from.read(&mut buffer).unwrap_or(0);
            while self.is_dark.load(SeqCst) {
                thread::sleep(Duration::from_millis(5));
            }
            if size == 0 || to.write_all(&buffer[..size]).is_err() {
                return drop(to.shutdown(Shutdown::Both));
            }
        }
    }

    /// While it is dark nothing gets through, not even the end of a connection. Afterwards it all does, late.
    pub fn set_dark(&self, is_dark: bool) {
        self.is_dark.store(is_dark, SeqCst);
    }

    /// Breaks every connection.
    pub fn snap(&self) {
        self.ends.lock().unwrap().drain(..).for_each(|end| drop(end.shutdown(Shutdown::Both)));
    }
}
