use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::args::{Output, print_diagnostics};
use super::{Exit, output};
use crate::error::{Context, Error, Result};
use crate::install::{self, Installation, Rights};
use crate::project::Project;
use crate::source::{Address, Guards, Source, secret};
use crate::validate::names;
use crate::yaml;

/// Apart from the workloads, whose pods could otherwise use the daemon's account and its Secret.
const NAMESPACE: &str = "rayform-system";

#[derive(clap::Args)]
pub struct Args {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// The git repository that the daemon follows; by default this clone's origin
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// The branch or tag that it follows; by default the repository's own default
    #[arg(long, alias = "rev")]
    branch: Option<String>,
    /// An environment that it reconciles; by default all of them
    #[arg(short = 'e', long = "environment", alias = "env", value_name = "ENV")]
    environments: Vec<String>,
    /// An existing namespace to run it in, rather than a new rayform-system
    #[arg(short = 'n', long, value_name = "NAME")]
    namespace: Option<String>,
    /// The image, as built from rayform's Dockerfile
    #[arg(long, default_value = concat!("rayform:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// How many replicas share the environments, and take over from each other
    #[arg(long, value_name = "N", default_value_t = 1)]
    replicas: u32,
    /// Leave out the right to read ClusterQueues, which only explanations use
    #[arg(long)]
    no_cluster_queues: bool,
    #[command(flatten)]
    guards: Guards,
    #[command(flatten)]
    output: Output,
    /// More flags for `rayform daemon`
    #[arg(last = true, value_name = "DAEMON FLAGS")]
    more: Vec<String>,
}

pub fn run(args: Args) -> Result<Exit> {
    let source = args.source()?;
    let project = Project::load(source.tree())?;
    let environments = match args.environments.as_slice() {
        [] => project.environments(),
        named => named,
    };
    let (mut rights, mut contexts, mut owner) = (Rights::default(), BTreeSet::new(), String::new());
    for (environment, desired) in environments.iter().zip(project.render_each(environments, &[])) {
        let desired = desired?;
        if !desired.is_complete() {
            print_diagnostics(&desired.diagnostics);
            return Ok(Exit::Failed);
        }
        rights.cover(&desired, &project.policy(environment)?, !args.no_cluster_queues);
        contexts.insert(desired.target.context);
        owner = desired.target.project;
    }
    if contexts.len() > 1 {
        return Err(Error::new(
            "these environments name different contexts, so may be in different clusters",
        )
        .hint("choose those of one cluster with -e, and install in each cluster"));
    }
    if let Some(name) = args.namespace.as_ref().filter(|name| !names::is_dns_label(name)) {
        return Err(Error::new(format!("`{name}` cannot be the name of a namespace")));
    }

    let address = args.address(&source)?;
    args.guards.load_signers()?;
    let read = |file: &Path| secret::text(file).context(|| "cannot read the signers");
    let installation = Installation {
        name: install::name(&owner, &args.environments),
        repository: address.as_ref().map(Address::to_string),
        flags: args.flags(&source, environments, contexts.pop_first().flatten()),
        signers: args.guards.signers.as_deref().map(read).transpose()?,
        creates_namespace: args.namespace.is_none(),
        namespace: args.namespace.unwrap_or(NAMESPACE.into()),
        image: args.image,
        replicas: args.replicas,
        rights,
    };
    let manifests = installation.manifests();
    if args.output.is_json() {
        output::json(&json!({"apiVersion": "v1", "kind": "List", "items": manifests}))?;
    } else {
        let documents: Vec<_> = manifests.iter().map(yaml::to_string).collect();
        output::data(documents.join("---\n").as_bytes())?;
    }
    let Installation { name, namespace, .. } = installation;
    output::note(&format!(
        "The daemon reads its credentials from the Secret {namespace}/{name}, under keys such as \
         RAYFORM_GIT_TOKEN and RAYFORM_WEBHOOK_SECRET."
    ));
    match address {
        None => output::warning(&format!(
            "this folder has no remote that a pod can fetch: give --repo, or the daemon will wait \
             for the URL in that Secret's key {}",
            install::REPOSITORY
        )),
        Some(folder) if folder.host().is_none() => {
            output::warning(&format!("{folder} is a folder, so mount it in the daemon's pod"));
        }
        Some(_) => {}
    }
    Ok(Exit::Fine)
}

impl Args {
    /// The working folder, which needs no credentials, or else the remote.
    fn source(&self) -> Result<Source> {
        let folder = self.directory.as_deref();
        let source = Source::open(folder.unwrap_or(Path::new(".")), None).or_else(|error| {
            Source::remote(self.repo.as_ref().ok_or(error)?, self.branch.as_deref(), folder)
        })?;
        let policy = |name| source.at(&format!("origin/{name}")).or_else(|_| source.at(name));
        source.clone().guarded(self.guards.policy_ref.as_deref().map(policy).transpose()?, None)
    }

    fn address(&self, source: &Source) -> Result<Option<Address>> {
        let named = self.repo.as_deref().map(Address::parse).transpose()?;
        Ok(named.or_else(|| source.address().filter(|origin| origin.host().is_some())))
    }

    fn flags(
        &self,
        source: &Source,
        environments: &[String],
        context: Option<String>,
    ) -> Vec<String> {
        let settings = [
            ("--branch", self.branch.clone()),
            ("-C", Some(source.folder().to_owned()).filter(|folder| !folder.is_empty())),
            ("--policy-ref", self.guards.policy_ref.clone()),
            ("--own-context", context),
        ];
        // Always by name: an environment that is added later has not been given rights.
        let environments = environments.iter().map(|name| ("--environment", Some(name.clone())));
        let flags = settings
            .into_iter()
            .chain(environments)
            .filter_map(|(flag, value)| Some(format!("{flag}={}", value?)));
        flags.chain(self.more.iter().cloned()).collect()
    }
}
