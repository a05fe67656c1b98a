//! A proxy on loopback between the controller and the API server, which goes wrong on demand.

use crate::{Asked, Plane, Reply};
use std::{
    io::{self, BufReader, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    None,
    /// Answer with this status, and pass nothing on.
    Answer(u16),
    /// Answer with this status and message.
    Refuse(u16, &'static str),
    /// Pass the request on, and hang up instead of answering.
    LoseReply,
    /// Neither pass on, nor answer, nor hang up.
    Silence,
    /// For a watch: end it soon, saying that its version is too old.
    Expire,
    /// For a watch: start it, and then pass no event on.
    Stall,
}

type Judge = dyn FnMut(&Asked) -> Fault + Send;

pub struct Proxy {
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    judge: Mutex<Box<Judge>>,
    /// Of the last request that was no watch.
    last_request: Mutex<(Instant, String)>,
    in_flight: std::sync::RwLock<()>,
    watches: Mutex<Vec<TcpStream>>,
    client: reqwest::blocking::Client,
    server: String,
}

impl Asked {
    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=")
    }

    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.path.contains("dryRun=")
    }
}

impl Proxy {
    pub fn start(plane: &Plane) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let authority = reqwest::Certificate::from_pem(plane.authority().as_bytes()).unwrap();
        let client = reqwest::blocking::Client::builder()
            .no_proxy()
            .tls_certs_only([authority])
            .timeout(Duration::from_secs(60))
            .build()
            .unwrap();
        let last_request = Mutex::new((Instant::now(), String::new()));
        let shared = Arc::new(Shared {
            judge: Mutex::new(Box::new(|_| Fault::None)),
            last_request,
            in_flight: Default::default(),
            watches: Mutex::default(),
            client,
            server: plane.admin.server.clone(),
        });
        let proxy = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            shared: shared.clone(),
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = shared.clone();
                std::thread::spawn(move || shared.serve(stream));
            }
        });
        proxy
    }

    /// Also waits until the writes that were let through have been answered.
    pub fn judge_by(&self, judge: impl FnMut(&Asked) -> Fault + Send + 'static) {
        *self.shared.judge.lock().unwrap() = Box::new(judge);
        drop(self.shared.in_flight.write());
    }

    /// Waits until so many watches have been opened since the last cut, and breaks them off.
    #[track_caller]
    pub fn cut_watches(&self, count: usize) {
        crate::eventually(|| match self.shared.watches.lock().unwrap().len() {
            open if open < count => Err(format!("only {open} watches are open")),
            _ => Ok(()),
        });
        for watch in self.shared.watches.lock().unwrap().drain(..) {
            let _ = watch.shutdown(Shutdown::Both);
        }
    }

    /// Waits until there has been no request but watches for a while.
    #[track_caller]
    pub fn await_silence(&self, length: Duration) {
        crate::eventually(|| {
            let (at, path) = self.shared.last_request.lock().unwrap().clone();
            (at.elapsed() > length)
                .then_some(())
                .ok_or(format!("still asking: {path}"))
        });
    }
}

impl Shared {
    fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let asked = Asked::read(&mut BufReader::new(&stream))?;
        if !asked.is_watch() {
            *self.last_request.lock().unwrap() = (Instant::now(), asked.path.clone());
        }
        let in_flight = self.in_flight.read();
        let fault = self.judge.lock().unwrap()(&asked);
        let status = |code: u16| {
            format!(
                r#"{{"kind":"Status","apiVersion":"v1","status":"Failure","message":"injected","reason":"Injected","code":{code}}}"#
            )
        };
        let in_flight = (asked.is_write() && matches!(fault, Fault::None | Fault::LoseReply))
            .then_some(in_flight);
        match fault {
            Fault::Answer(code) => {
                return Reply::new(code, status(code))
                    .header("Retry-After", 0)
                    .write(&mut stream);
            }
            Fault::Refuse(code, message) => {
                return Reply::new(code, status(code).replace("injected", message))
                    .write(&mut stream);
            }
            Fault::Expire => {
                return Reply::new(
                    200,
                    format!("{{\"type\":\"ERROR\",\"object\":{}}}\n", status(410)),
                )
                .write(&mut stream);
            }
            Fault::Stall => stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")?,
            _ => {}
        }
        if matches!(fault, Fault::Silence | Fault::Stall) {
            return stream.read(&mut [0]).map(drop);
        }
        let is_watch = asked.is_watch();
        let mut request = self.client.request(
            asked.method.parse().unwrap(),
            format!("{}{}", self.server, asked.path),
        );
        for (name, value) in asked.headers.iter().filter(|(name, _)| *name != "host") {
            request = request.header(name, value);
        }
        let mut response = request.body(asked.body).send().map_err(io::Error::other)?;
        drop(in_flight);
        if fault == Fault::LoseReply {
            return Ok(());
        }
        // In chunks, so that a cut is an error and not an end.
        let head =
            "Connection: close\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked";
        write!(
            stream,
            "HTTP/1.1 {} Reply\r\n{head}\r\n\r\n",
            response.status().as_u16()
        )?;
        if is_watch {
            self.watches.lock().unwrap().push(stream.try_clone()?);
        }
        let mut buffer = [0; 16 << 10];
        let mut relay = || loop {
            let length = response.read(&mut buffer)?;
            stream.write_all(
                &[
                    format!("{length:x}\r\n").as_bytes(),
                    &buffer[..length],
                    b"\r\n",
                ]
                .concat(),
            )?;
            if length == 0 {
                return Ok(());
            }
        };
        let relayed: io::Result<()> = relay();
        // The list of watches may hold the connection open otherwise.
        relayed.and(stream.shutdown(Shutdown::Both))
    }
}
