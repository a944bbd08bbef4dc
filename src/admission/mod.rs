//! How a Ray object reaches the cluster: plain, labelled for Kueue, or inside a wrapper.

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub const WRAPPER_GROUP: &str = "workload.codeflare.dev";
pub const WRAPPER_KIND: &str = "AppWrapper";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
pub const ELASTIC_ANNOTATION: &str = "kueue.x-k8s.io/elastic-job";

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Admission {
    /// A plain Ray object, which starts at once.
    #[default]
    None,
    /// A Ray object with Kueue's queue label.
    Kueue,
    /// Inside an AppWrapper v1beta2.
    AppWrapper,
    /// Inside an AppWrapper v1beta1, queued by MCAD.
    Mcad,
}

impl Admission {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Kueue => "kueue",
            Self::AppWrapper => "appwrapper",
            Self::Mcad => "mcad",
        }
    }

    /// How a rendered or live manifest is admitted, judged by its looks.
    pub fn of(manifest: &Value) -> Self {
        let wraps_as = |mode: &Self| {
            manifest["kind"] == WRAPPER_KIND
                && manifest["apiVersion"].as_str() == mode.wrapper_api_version()
        };
        match [Self::AppWrapper, Self::Mcad].into_iter().find(wraps_as) {
            Some(mode) => mode,
            None if manifest["metadata"]["labels"][QUEUE_LABEL].is_string() => Self::Kueue,
            None => Self::None,
        }
    }

    pub fn wraps(self) -> bool {
        self.wrapper_api_version().is_some()
    }

    pub fn wrapper_api_version(self) -> Option<&'static str> {
        match self {
            Self::None | Self::Kueue => None,
            Self::AppWrapper => Some("workload.codeflare.dev/v1beta2"),
            Self::Mcad => Some("workload.codeflare.dev/v1beta1"),
        }
    }

    /// Where the Ray object sits in a manifest that rayform rendered, as a JSON pointer.
    pub fn inner_pointer(self) -> &'static str {
        match self {
            Self::None | Self::Kueue => "",
            Self::AppWrapper => "/spec/components/0/template",
            Self::Mcad => "/spec/resources/GenericItems/0/generictemplate",
        }
    }
}

/// The object inside a wrapper, or the manifest itself if it is not one.
pub fn unwrap(manifest: &Value) -> &Value {
    manifest.pointer(Admission::of(manifest).inner_pointer()).unwrap_or(manifest)
}
