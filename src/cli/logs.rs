//! `logs`: a workload's output, from whichever pod has it.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use futures::AsyncReadExt;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, LogParams};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::args::{Output, Selection};
use super::session::{Deployment, Session, block_on};
use super::status::Survey;
use super::{Exit, output, why};
use crate::cluster::Cluster;
use crate::error::{Context, Error, Result};
use crate::explain::output::{Choice, Origin, find};
use crate::explain::{Evidence, explain, gather};
use crate::json::text;
use crate::plan::words;
use crate::redact::Scrubber;

const PAUSE: Duration = Duration::from_secs(2);
/// For a log to start.
const DEADLINE: Duration = Duration::from_secs(30);
/// Past this, a line is printed without waiting for its end.
const LONGEST_LINE: usize = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    deployment: Deployment,
    #[command(flatten)]
    selection: Selection,
    /// Wait for it to start, and keep printing until it ends
    #[arg(short = 'f', long)]
    follow: bool,
    /// Start with only this many of the last lines
    #[arg(long, value_name = "LINES")]
    tail: Option<u32>,
    /// The output from before the container last restarted
    #[arg(short = 'p', long)]
    previous: bool,
    /// Mask no secrets: print the bytes as the program wrote them
    #[arg(long)]
    raw: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    block_on(async {
        let mut session = args.deployment.open(args.selection.clone(), &[]).await?;
        let Some((evidence, origin)) = await_origin(&mut session, &args).await? else {
            return Ok(Exit::No);
        };
        let (cluster, namespace) = (session.reconciler.cluster(), &evidence.step.id.namespace);
        let (Origin::Container { pod, .. } | Origin::Dashboard { pod, .. }) = &origin;
        let scrubber = (!args.raw).then(|| evidence.scrubber());
        let mut printer = Printer { pod, format: args.output, scrubber, pending: Vec::new() };
        let read = match &origin {
            Origin::Container { container, .. } => {
                output::note(&format!("from pod {pod}, container {container}"));
                from_container(cluster, namespace, container, &args, &mut printer).await
            }
            Origin::Dashboard { port, job_id, .. } => {
                output::note(&format!("from the Ray dashboard on pod {pod}"));
                let job = utf8_percent_encode(job_id, NON_ALPHANUMERIC);
                let path = format!(
                    "/api/v1/namespaces/{namespace}/pods/{pod}:{port}/proxy/api/jobs/{job}"
                );
                from_dashboard(cluster, &path, &args, &mut printer).await
            }
        };
        printer.finish();
        read.map(|()| Exit::Fine)
    })
}

/// `None`, with the reason shown, if there is no output and no cause to wait for any.
async fn await_origin(session: &mut Session, args: &Args) -> Result<Option<(Evidence, Origin)>> {
    let mut shown = String::new();
    loop {
        let survey = Survey::take(session).await?;
        let step = match &survey.subjects()[..] {
            [only] if only.step.id.ray_kind().is_some() => only.step.clone(),
            [only] => return Err(Error::new(format!("{} has no pods", only.step.id))),
            [] => return Err(Error::new("that selects no workload")),
            several => {
                let paths: Vec<_> = several.iter().map(|row| row.step.id.path()).collect();
                return Err(Error::new(format!("that selects {} workloads", paths.len()))
                    .hint(format!("name one: {}", words::some_of(&paths))));
            }
        };
        let evidence =
            gather::evidence(session.reconciler.cluster(), survey.setting(), &step).await;
        if let Some(gap) =
            evidence.unread.first().filter(|_| evidence.pods.is_none() && step.object.is_some())
        {
            return Err(Error::new(gap));
        }
        if let Some(origin) = find(&evidence, &args.choice)? {
            return Ok(Some((evidence, origin)));
        }
        let explanation = explain(&evidence, Timestamp::now());
        let waits = args.follow && survey.report.plan.is_underway(&step);
        if !waits || explanation.conclusion != shown {
            let start =
                if step.phase().has_ended() { "its pods have gone" } else { "no output yet" };
            let reason = why::conclusions(std::slice::from_ref(&explanation));
            output::note(&format!("{start}: {}", reason.trim_end()));
            shown = explanation.conclusion;
        }
        if !waits {
            return Ok(None);
        }
        tokio::time::sleep(PAUSE).await;
    }
}

async fn from_container(
    cluster: &Cluster,
    namespace: &str,
    container: &str,
    args: &Args,
    printer: &mut Printer<'_>,
) -> Result<()> {
    let params = LogParams {
        container: Some(container.into()),
        follow: args.follow,
        previous: args.previous,
        tail_lines: args.tail.map(i64::from),
        ..LogParams::default()
    };
    let (pods, pod) = (Api::<Pod>::namespaced(cluster.client().clone(), namespace), printer.pod);
    let attempt = || format!("cannot read the log of pod {pod}");
    let opened = tokio::time::timeout(DEADLINE, pods.log_stream(pod, &params)).await;
    let opened = opened.context(attempt)?.map_err(|cause| match cause {
        kube::Error::Api(status) => status.message,
        other => other.to_string(),
    });
    let (mut log, mut buffer) = (std::pin::pin!(opened.context(attempt)?), vec![0; 1 << 16]);
    loop {
        let count = log.read(&mut buffer).await.context(attempt)?;
        if count == 0 || printer.print(&buffer[..count]).is_break() {
            return Ok(());
        }
    }
}

/// The dashboard streams only over a WebSocket, so following asks again and prints what is new.
async fn from_dashboard(
    cluster: &Cluster,
    path: &str,
    args: &Args,
    printer: &mut Printer<'_>,
) -> Result<()> {
    const HINT: &str = "this takes the right to `get` `pods/proxy`; `--pod head` does not";
    let get = async |path: &str| cluster.get_path(path).await.map_err(|it| it.error.hint(HINT));
    let mut printed = None;
    loop {
        // Asked first, so that the log of a job that has ended is whole.
        let (Some(job), Some(log)) = (get(path).await?, get(&format!("{path}/logs")).await?) else {
            let gone = Error::new("the Ray dashboard does not know the job");
            return printed.map(drop).ok_or(gone);
        };
        let log = text(&log["logs"]);
        let start = printed.unwrap_or_else(|| start_of_tail(log, args.tail));
        printed = Some(log.len());
        let is_running = matches!(text(&job["status"]), "PENDING" | "RUNNING");
        let news = log.as_bytes().get(start..).unwrap_or_default();
        if printer.print(news).is_break() || !args.follow || !is_running {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
}

fn start_of_tail(log: &str, lines: Option<u32>) -> usize {
    let last = log.split_inclusive('\n').rev().take(lines.map_or(usize::MAX, |it| it as usize));
    log.len() - last.map(str::len).sum::<usize>()
}

/// Prints each line once it is whole, as a secret may come in two pieces.
struct Printer<'a> {
    pod: &'a str,
    format: Output,
    scrubber: Option<Scrubber>,
    /// The start of a line whose end is still to come.
    pending: Vec<u8>,
}

impl Printer<'_> {
    /// Breaks once nobody reads any more.
    fn print(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.pending.extend(bytes);
        // A progress bar redraws its line, and ends it only when it is full.
        let is_end = |byte: &u8| *byte == b'\n' || (*byte == b'\r' && !self.format.is_json());
        let unfinished = bytes.iter().rev().position(is_end);
        match unfinished.or((self.pending.len() > LONGEST_LINE).then_some(0)) {
            Some(unfinished) => self.flush(self.pending.len() - unfinished),
            None => ControlFlow::Continue(()),
        }
    }

    fn finish(mut self) {
        let _ = self.flush(self.pending.len());
    }

    fn flush(&mut self, length: usize) -> ControlFlow<()> {
        let whole: Vec<u8> = self.pending.drain(..length).collect();
        let lines = whole.split_inclusive(|byte| *byte == b'\n');
        let text: Vec<u8> = lines.flat_map(|line| self.dress(line)).collect();
        let mut stdout = std::io::stdout().lock();
        match stdout.write_all(&text).and_then(|()| stdout.flush()) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        }
    }

    fn dress(&self, line: &[u8]) -> Vec<u8> {
        let mut clean = Vec::with_capacity(line.len());
        for chunk in line.utf8_chunks() {
            let text = chunk.valid();
            clean.extend(self.scrubber.as_ref().map_or(text.into(), |it| it.output(text)).bytes());
            clean.extend(chunk.invalid());
        }
        if !self.format.is_json() {
            return clean;
        }
        let line = String::from_utf8_lossy(&clean);
        format!("{}\n", serde_json::json!({"pod": self.pod, "line": line.lines().next()})).into()
    }
}
