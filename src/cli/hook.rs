use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Exit, output};
use crate::error::{Context, Error, Result};
use crate::hook::{Deployment, Run, Server, UNDECIDED};
use crate::project::Project;
use crate::source::{Guards, Source};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check each push to a branch, and deploy it. Run it once for each branch
    Install(Install),
    /// Remove the hooks, and put back any that were there before
    Uninstall(Bare),
    #[command(hide = true)]
    PreReceive,
    #[command(hide = true)]
    PostReceive,
}

#[derive(clap::Args)]
struct Bare {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// The bare repository; by default the one that -C names, or the current folder
    repository: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Install {
    #[command(flatten)]
    bare: Bare,
    /// The branch to deploy; by default the repository's own default
    #[arg(long)]
    branch: Option<String>,
    /// An environment to deploy it to; by default all of them
    #[arg(short = 'e', long = "environment", alias = "env", value_name = "ENV")]
    environments: Vec<String>,
    /// The folder of rayform.yaml within the repository
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The kubeconfig to deploy with; by default KUBECONFIG as it is now
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    #[command(flatten)]
    guards: Guards,
}

pub fn run(args: Args) -> Result<Exit> {
    match args.action {
        Action::Install(args) => install(args),
        Action::Uninstall(bare) => uninstall(&bare.open()?),
        Action::PreReceive => pre_receive(),
        Action::PostReceive => post_receive(),
    }
}

impl Bare {
    fn open(&self) -> Result<Server> {
        let base = self.directory.as_deref().unwrap_or(Path::new("."));
        Server::open(&self.repository.as_ref().map_or(base.into(), |path| base.join(path)))
    }
}

fn install(args: Install) -> Result<Exit> {
    let server = args.bare.open()?;
    let branch = match args.branch.as_deref().map(|name| name.trim_start_matches("refs/heads/")) {
        Some(name) if git2::Branch::name_is_valid(name).unwrap_or(false) => name.into(),
        Some(_) => return Err(Error::new("--branch must name a branch")),
        None => server.default_branch("").unwrap_or(UNDECIDED.into()),
    };
    args.guards.load_signers()?;
    // A hook runs in another folder, and with none of this shell's variables.
    let absolute = |path: PathBuf| std::path::absolute(&path).unwrap_or(path);
    let kubeconfig = args.kubeconfig.map(OsString::from).or_else(|| std::env::var_os("KUBECONFIG"));
    let kubeconfig = (kubeconfig.filter(|paths| !paths.is_empty()))
        .and_then(|paths| std::env::join_paths(std::env::split_paths(&paths).map(absolute)).ok());
    let deployment = Deployment {
        branch,
        environments: args.environments,
        folder: args.folder,
        guards: Guards { signers: args.guards.signers.map(absolute), ..args.guards },
        kubeconfig: kubeconfig.map(PathBuf::from),
    };

    let hooks = server.hooks();
    for name in hooks.install(&program()?)? {
        output::note(&format!(
            "Your {name} hook is in {} now, and runs first.",
            hooks.kept.display()
        ));
    }
    server.remember(&deployment)?;
    for Deployment { branch, environments, .. } in server.settle()? {
        let branch =
            if branch == UNDECIDED { "the default branch, or else to main," } else { &branch };
        let to = Some(environments.join(", ")).filter(|names| !names.is_empty());
        let to = to.as_deref().unwrap_or("every environment");
        output::note(&format!("A push to {branch} is checked, then deployed to {to}."));
    }
    Ok(Exit::Fine)
}

fn uninstall(server: &Server) -> Result<Exit> {
    if server.may_share_hooks() {
        let folder = server.hooks().folder;
        output::note(&format!(
            "The hooks in {} stay, as other repositories may use them.",
            folder.display()
        ));
    } else {
        server.hooks().uninstall()?;
    }
    server.deployments()?.iter().try_for_each(|deployment| server.forget(&deployment.branch))?;
    output::note("Pushes are no longer checked or deployed.");
    Ok(Exit::Fine)
}

fn pre_receive() -> Result<Exit> {
    let (server, updates, passed) = receive("pre-receive")?;
    if !passed {
        return Ok(Exit::No);
    }
    let mut deployments = server.deployments()?;
    server.decide(&mut deployments, &updates);
    for run in server.runs(&deployments, &updates) {
        let named = &run.deployment.environments;
        let mut checks = named.iter().map(Some).chain(named.is_empty().then_some(None));
        let fails =
            |name| !rayform("check", &server, &run, name).is_ok_and(|exit| exit == Exit::Fine);
        if checks.any(fails) {
            let branch = &run.deployment.branch;
            return Err(Error::new(format!(
                "the push is refused: {branch} would not pass `check`"
            )));
        }
    }
    Ok(Exit::Fine)
}

fn post_receive() -> Result<Exit> {
    let (server, updates, _) = receive("post-receive")?;
    let mut worst = Exit::Fine;
    for run in server.runs(&server.settle()?, &updates) {
        // By name, so that a push which overtakes this one is not undone by it.
        let Deployment { branch, guards, .. } = run.deployment;
        let run = Run { rev: branch, policy: guards.policy_ref.as_deref(), ..run };
        for environment in environments(&server, &run)? {
            output::note(&format!("Deploying {branch} to {environment}"));
            worst = worst.max(rayform("sync", &server, &run, Some(&environment))?);
        }
    }
    if worst == Exit::Failed {
        output::warning("the push was accepted, but not all of it is deployed");
    }
    Ok(worst)
}

/// The repository, the references that the push updates, and whether the earlier hook passed.
fn receive(hook: &str) -> Result<(Server, String, bool)> {
    let mut updates = Vec::new();
    std::io::stdin().read_to_end(&mut updates).context(|| "cannot read what was pushed")?;
    let server = Server::open(Path::new("."))?;
    let passed = server.hooks().run_kept(hook, &updates)?;
    Ok((server, String::from_utf8_lossy(&updates).into_owned(), passed))
}

fn environments(server: &Server, run: &Run<'_>) -> Result<Vec<String>> {
    let Deployment { environments, folder, guards, .. } = run.deployment;
    if !environments.is_empty() {
        return Ok(environments.clone());
    }
    let source = Source::remote(&server.path().to_string_lossy(), Some(run.rev), folder.as_deref());
    Ok(Project::load(guards.apply(source?)?.tree())?.environments().to_vec())
}

/// Runs one of our own commands, whose output git passes on to the pusher.
fn rayform(
    name: &str,
    server: &Server,
    run: &Run<'_>,
    environment: Option<&String>,
) -> Result<Exit> {
    let mut command = Command::new(program()?);
    command.arg(name).args(run.flags(server.path()));
    command.args(environment.map(|name| format!("--environment={name}")));
    command.envs(run.deployment.kubeconfig.iter().map(|paths| ("KUBECONFIG", paths)));
    Ok(match command.status().context(|| format!("cannot run `rayform {name}`"))?.code() {
        Some(0) => Exit::Fine,
        Some(1) => Exit::No,
        _ => Exit::Failed,
    })
}

fn program() -> Result<PathBuf> {
    std::env::current_exe().context(|| "cannot find rayform's own path")
}
