//! The YAML that Ray objects carry as text: a runtime environment, or a Serve config.
//! Ray ignores keys that it does not know, and refuses the rest only once the cluster is up.

use serde_json::Value;

use super::{Report, entries, suggest};
use crate::json::{items, text};
use crate::yaml;

const RUNTIME_ENV_KEYS: [&str; 18] = [
    "working_dir",
    "py_modules",
    "py_executable",
    "excludes",
    "pip",
    "uv",
    "conda",
    "env_vars",
    "config",
    "container",
    "image_uri",
    "docker",
    "java_jars",
    "worker_process_setup_hook",
    "nsight",
    "rocprof_sys",
    "mpi",
    "_ray_commit",
];
const SERVE_KEYS: [&str; 6] = [
    "applications",
    "proxy_location",
    "http_options",
    "grpc_options",
    "logging_config",
    "target_capacity",
];
const APPLICATION_KEYS: [&str; 11] = [
    "name",
    "route_prefix",
    "import_path",
    "runtime_env",
    "host",
    "port",
    "deployments",
    "args",
    "logging_config",
    "autoscaling_policy",
    "external_scaler_enabled",
];

/// A document, and the string in the object that findings about it point at.
struct Embedded<'a, 'r> {
    source: &'a Value,
    report: &'a mut Report<'r>,
}

pub fn runtime_env(source: &Value, report: &mut Report) {
    let mut embedded = Embedded { source, report };
    if let Some(document) = embedded.read("the runtime environment") {
        embedded.runtime_env(&document);
    }
}

pub fn serve_config(source: &Value, report: &mut Report) {
    let mut embedded = Embedded { source, report };
    if let Some(document) = embedded.read("the Serve config") {
        embedded.serve_config(&document);
    }
}

impl Embedded<'_, '_> {
    fn read(&mut self, what: &str) -> Option<Value> {
        let fault = match yaml::parse(self.source.as_str()?) {
            Ok(Value::Null) => return None,
            Ok(document) if document.is_object() => return Some(document),
            Ok(_) => format!("{what} must be a map"),
            Err(error) => format!("{what} is not valid YAML: {error}"),
        };
        self.report.error(self.source, fault);
        None
    }

    fn known_keys(&mut self, map: &Value, known: &[&str], owner: &str) {
        for (key, _) in entries(map).filter(|(key, _)| !known.contains(key)) {
            let hint = match key {
                "pypi" | "requirements" | "packages" => Some("did you mean `pip`?".into()),
                "env" => Some("did you mean `env_vars`?".into()),
                _ => suggest(key, known.iter().copied()),
            };
            self.report
                .warning(self.source, format!("Ray ignores the unknown key `{key}` in {owner}"))
                .maybe_hint(hint);
        }
    }

    fn runtime_env(&mut self, environment: &Value) {
        self.known_keys(environment, &RUNTIME_ENV_KEYS, "a runtime environment");
        for (name, _) in entries(&environment["env_vars"]).filter(|(_, value)| !value.is_string()) {
            let message =
                format!("Ray refuses the variable `{name}` in `env_vars`, as it is not text");
            self.report.error(self.source, message).hint("put its value in quotes");
        }
        if ["pip", "uv", "conda"].iter().filter(|key| !environment[key].is_null()).count() > 1 {
            self.report.error(
                self.source,
                "a runtime environment takes only one of `pip`, `uv` and `conda`",
            );
        }
    }

    fn serve_config(&mut self, config: &Value) {
        self.known_keys(config, &SERVE_KEYS, "a Serve config");
        if !config["applications"].is_array() {
            self.report.error(self.source, "the Serve config needs a list of `applications`");
        }
        let applications = items(&config["applications"]);
        for (index, application) in applications.iter().enumerate() {
            self.known_keys(application, &APPLICATION_KEYS, "a Serve application");
            let name = setting(application, "name", "default").unwrap_or_default();
            if text(&application["import_path"]).is_empty() {
                let message = format!("the Serve application `{name}` has no `import_path`");
                self.report
                    .error(self.source, message)
                    .hint("write module:variable, such as `app:deployment`");
            }
            for (key, default) in [("name", "default"), ("route_prefix", "/")] {
                let Some(value) = setting(application, key, default) else { continue };
                if applications[..index]
                    .iter()
                    .any(|other| setting(other, key, default) == Some(value))
                {
                    self.report.error(
                        self.source,
                        format!("two Serve applications have the `{key}` `{value}`"),
                    );
                }
            }
            self.runtime_env(&application["runtime_env"]);
            for deployment in items(&application["deployments"]) {
                self.runtime_env(&deployment["ray_actor_options"]["runtime_env"]);
            }
        }
    }
}

/// None where the application sets it to null.
fn setting<'a>(application: &'a Value, key: &str, default: &'a str) -> Option<&'a str> {
    application.get(key).map_or(Some(default), Value::as_str)
}
