//! `rayform init`: a small repository that works as it is.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::args::Output;
use super::{Exit, output, schema};
use crate::diagnostic::Broken;
use crate::error::{Context, Error, Result};
use crate::project::Project;
use crate::source::Memory;
use crate::validate::names::slug;
use crate::yaml;

const SAMPLE: &str = "workloads/hello.yaml";
const SCHEMAS: &str = ".rayform/schemas";

const PROJECT: &str = r#"
# Every environment inherits what follows.
vars:
  ray: 2.52.0
defaults:
  image: rayproject/ray:${{ vars.ray }}
  rayVersion: ${{ vars.ray }}
  head: {profile: small}
profiles:
  small: {cpu: 1, memory: 2Gi}
"#;

const WORKLOAD: &str = r#"entrypoint: python -c "import ray; ray.init(); print(ray.cluster_resources())"
workers:
  cpu: {profile: small, replicas: 1}
"#;

#[derive(clap::Args)]
pub struct Args {
    #[arg(from_global)]
    directory: Option<PathBuf>,
    /// The folder to start it in [default: the current one]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// The project's name [default: the folder's]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// The name of the first environment
    #[arg(short, long, value_name = "ENV", default_value = "dev")]
    environment: String,
    /// That environment's namespace
    #[arg(short, long, value_name = "NAME", default_value = "default")]
    namespace: String,
    /// How its workloads are admitted
    #[arg(long, value_name = "MODE", default_value = "none")]
    #[arg(value_parser = ["none", "kueue", "appwrapper", "mcad"])]
    admission: String,
    /// Its LocalQueue
    #[arg(long, value_name = "NAME", required_if_eq("admission", "kueue"))]
    queue: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub fn run(args: Args) -> Result<Exit> {
    let root = PathBuf::from_iter([".".into()].iter().chain(&args.directory).chain(&args.folder));
    let absolute = root.canonicalize().or_else(|_| std::path::absolute(&root));
    let absolute = absolute.context(|| format!("cannot find {}", root.display()))?;
    let of_folder = slug(&absolute.file_name().unwrap_or_default().to_string_lossy());
    let project =
        args.project.as_deref().unwrap_or(if of_folder.is_empty() { "ray" } else { &of_folder });
    let mut files = args.files(project);
    let rendered = Project::load(&files)?.render(&args.environment, &[])?;
    if !rendered.is_complete() {
        return Err(Broken(rendered.diagnostics).into());
    }
    // Someone who has workloads already wants no example deployed beside them.
    if root.join("workloads").exists() {
        files.remove(SAMPLE);
    }
    if let Some(taken) = files.0.keys().rev().map(|path| root.join(path)).find(|path| path.exists())
    {
        return Err(Error::new(format!("{} exists already", taken.display())).hint(format!(
            "nothing was written; to refresh the editor schemas, run `rayform schema --out-dir {SCHEMAS}`"
        )));
    }
    if !root.join(".vscode/settings.json").exists() {
        files.insert(".vscode/settings.json", editor_settings());
    }

    for (name, content) in &files.0 {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(&root))
            .and_then(|()| fs::write(&path, content))
            .context(|| format!("cannot write {}", path.display()))?;
        output::note(&format!("created {name}"));
    }
    schema::write_all(&root.join(SCHEMAS))?;
    output::note(&format!("created {SCHEMAS}/"));
    if args.output.is_json() {
        output::json(&json!({"project": project, "files": Vec::from_iter(files.0.keys())}))?;
    }
    if files.0.contains_key(SAMPLE) {
        output::note(&format!(
            "\n{SAMPLE} is a sample job that a sync will run: edit or delete it."
        ));
    }
    output::note("\nNext: `rayform render` shows the manifests, and `rayform sync` applies them.");
    Ok(Exit::Fine)
}

impl Args {
    fn files(&self, project: &str) -> Memory {
        let header = |up: &str, kind: &str| {
            format!("# yaml-language-server: $schema={up}{SCHEMAS}/{kind}.json\n")
        };
        let mut policy = json!({"admission": self.admission});
        if let Some(queue) = &self.queue {
            policy["queue"] = queue.as_str().into();
        }
        let environment = yaml::to_string(&json!({"namespace": self.namespace, "policy": policy}));
        let project = yaml::to_string(&json!({"project": project}));
        let listed = yaml::to_string(&json!(self.environment));
        let workload = format!("kind: RayJob\nenvironments: [{}]\n{WORKLOAD}", listed.trim_end());
        Memory::default()
            .with("rayform.yaml", header("", "project") + &project + PROJECT)
            .with(
                format!("environments/{}.yaml", self.environment),
                header("../", "environment") + &environment,
            )
            .with(SAMPLE, header("../", "workload") + &workload)
    }
}

/// With these, a new file needs no header to be completed and checked.
fn editor_settings() -> String {
    let schemas = json!({
        format!("./{SCHEMAS}/project.json"): "rayform.yaml",
        format!("./{SCHEMAS}/environment.json"): "environments/*.{yaml,yml}",
        format!("./{SCHEMAS}/workload.json"): "workloads/**/*.{yaml,yml}",
    });
    format!("{:#}\n", json!({"yaml.schemas": schemas}))
}
