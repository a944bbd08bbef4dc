//! `git http-backend` behind a small web server on loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::support::Repo;
use crate::support::command::isolated;
use crate::support::process::checked;

#[derive(Clone, Default)]
pub enum Mode {
    #[default]
    Open,
    /// Wants this `user:password`.
    Login(String),
    /// Accepts connections and says nothing.
    Silent,
    /// Sends a byte now and then, without end.
    Trickle,
    Redirect(String),
    Down,
}

#[derive(Default)]
struct State {
    mode: Mode,
    /// Each request's method and the size of the answer.
    served: Vec<(String, usize)>,
}

pub struct Server {
    pub port: u16,
    scheme: &'static str,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// Serves the repository's own branches, so a commit needs no push.
    pub fn of(repo: &Repo) -> Self {
        Self::start(repo.home(), None)
    }

    /// Serves HTTPS, and gives the certificate to trust.
    pub fn with_tls(repo: &Repo) -> (Self, PathBuf) {
        let (config, authority) = tls(repo, "git");
        (Self::start(repo.home(), Some(config)), authority)
    }

    fn start(root: &Path, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let scheme = if tls.is_some() { "https" } else { "http" };
        let (root, state) = (root.to_owned(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        Self { port: listen(tls, move |stream| answer(stream, &root, &shared)), scheme, state }
    }

    pub fn url(&self) -> String {
        format!("{}://127.0.0.1:{}/repo", self.scheme, self.port)
    }

    pub fn set(&self, mode: Mode) {
        self.state.lock().unwrap().mode = mode;
    }

    /// The requests since the last call: each one's method, and the size of its answer.
    pub fn served(&self) -> Vec<(String, usize)> {
        std::mem::take(&mut self.state.lock().unwrap().served)
    }
}

/// A server's settings with a new certificate, and the file of that certificate.
pub fn tls(repo: &Repo, name: &str) -> (Arc<rustls::ServerConfig>, PathBuf) {
    let line = format!(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN={name} \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
         -keyout ../{name}.key -out ../{name}.pem"
    );
    checked(&mut repo.program("openssl", &line));
    let authority = repo.home().join(format!("{name}.pem"));
    let chain = vec![CertificateDer::from_pem_file(&authority).unwrap()];
    let key = PrivateKeyDer::from_pem_file(authority.with_extension("key")).unwrap();
    #[allow(deprecated, reason = "ring is the one provider that we build")]
    let ring = rustls::crypto::ring::default_provider().into();
    let config = rustls::ServerConfig::builder_with_provider(ring);
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    (config.with_single_cert(chain, key).unwrap().into(), authority)
}

pub trait Stream: Read + Write {}
impl<T: Read + Write> Stream for T {}

/// Serves each connection to a new loopback port on a thread of its own, and gives the port.
pub fn listen(
    tls: Option<Arc<rustls::ServerConfig>>,
    answer: impl Fn(&mut dyn Stream) -> io::Result<()> + Clone + Send + 'static,
) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let serve = move |mut socket: TcpStream| match &tls {
        None => answer(&mut socket),
        Some(config) => {
            let session = rustls::ServerConnection::new(config.clone()).unwrap();
            answer(&mut rustls::StreamOwned::new(session, socket))
        }
    };
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let serve = serve.clone();
            std::thread::spawn(move || serve(socket));
        }
    });
    port
}

pub struct Request {
    pub method: String,
    pub target: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn read(stream: &mut impl Read) -> io::Result<Self> {
        let mut reader = BufReader::new(stream);
        let head = reader.by_ref().lines().map_while(Result::ok).take_while(|l| !l.is_empty());
        let head: Vec<_> = head.collect();
        let (first, headers) = head.split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        let mut words = first.split(' ').map(String::from);
        let headers = headers.iter().filter_map(|line| line.split_once(": "));
        let mut request = Self {
            method: words.next().unwrap(),
            target: words.next().unwrap(),
            headers: headers.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
            body: Vec::new(),
        };
        let length = request.header("content-length").parse().unwrap_or(0);
        reader.take(length).read_to_end(&mut request.body)?;
        Ok(request)
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(found, _)| found == name).map_or("", |(_, value)| value)
    }
}

/// `head` is the status, and any headers on lines after it.
pub fn respond(stream: &mut impl Write, head: &str, body: &[u8]) -> io::Result<()> {
    let head = format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(&[head.as_bytes(), b"\r\n\r\n", body].concat())?;
    stream.flush()
}

fn answer(mut stream: impl Read + Write, root: &Path, state: &Mutex<State>) -> io::Result<()> {
    let request = Request::read(&mut stream)?;
    let mode = state.lock().unwrap().mode.clone();
    let basic = |login| format!("Basic {}", BASE64_STANDARD.encode(login));
    let (head, body) = match mode {
        Mode::Login(login) if request.header("authorization") != basic(&login) => {
            ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"git\"".into(), Vec::new())
        }
        Mode::Open | Mode::Login(_) => backend(&request, root)?,
        Mode::Silent => return stream.read(&mut [0]).map(drop),
        Mode::Trickle => {
            stream.write_all(b"HTTP/1.1 200 OK\r\nX-Slow: ")?;
            loop {
                stream.write_all(b"x")?;
                std::thread::sleep(Duration::from_millis(100));
            }
        }
        Mode::Redirect(url) => {
            (format!("302 Found\r\nLocation: {url}{}", request.target), Vec::new())
        }
        Mode::Down => ("503 Service Unavailable".into(), Vec::new()),
    };
    state.lock().unwrap().served.push((request.method, body.len()));
    respond(&mut stream, &head, &body)
}

fn backend(request: &Request, root: &Path) -> io::Result<(String, Vec<u8>)> {
    let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
    // A program that has to be looked up is started by a fork, which is slow in a large process.
    static BACKEND: LazyLock<PathBuf> = LazyLock::new(|| {
        Path::new(&checked(Command::new("git").arg("--exec-path"))).join("git-http-backend")
    });
    let mut git = isolated(&*BACKEND, root, root);
    git.env("GIT_PROJECT_ROOT", root).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REQUEST_METHOD", &request.method),
        ("PATH_INFO", path),
        ("QUERY_STRING", query),
        ("CONTENT_TYPE", request.header("content-type")),
        ("HTTP_CONTENT_ENCODING", request.header("content-encoding")),
    ]);
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    git.stdin.take().unwrap().write_all(&request.body)?;
    let output = git.wait_with_output()?.stdout;
    let end = output.windows(4).position(|four| four == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&output[..end]);
    let head = head.strip_prefix("Status: ").map_or(format!("200 OK\r\n{head}"), String::from);
    Ok((head, output[end + 4..].to_vec()))
}
