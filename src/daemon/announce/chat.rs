//! The outgoing webhook, in the form that Slack and Mattermost take.

use serde_json::{Value, json};

use super::post::Post;
use super::{Notice, Standing, excerpt};
use crate::error::{Error, Result};
use crate::source::secret;

const MAX_LINES: usize = 10;

pub fn url() -> Result<Option<String>> {
    let url = secret::read("RAYFORM_NOTIFY_URL")?;
    let is_web =
        |url: &String| url::Url::parse(url).is_ok_and(|url| url.scheme().starts_with("http"));
    if !url.as_ref().is_none_or(is_web) {
        return Err(Error::new("RAYFORM_NOTIFY_URL is not an http or https URL"));
    }
    Ok(url)
}

/// Trouble is told when it begins or grows, and once more when it is over.
pub fn is_news(before: Option<&Notice>, now: &Notice) -> bool {
    let Some(before) = before else { return now.standing != Standing::Synced };
    before.standing != now.standing || now.details.iter().any(|line| !before.details.contains(line))
}

/// The URL is read each time, since a pod's Secret may be made after the pod has started.
pub fn tell(notice: &Notice) -> Result<()> {
    url()?.map_or(Ok(()), |url| Post { url: &url, token: None, body: message(notice) }.send())
}

fn message(notice: &Notice) -> Value {
    let Notice { environment, commit, standing, details } = notice;
    let what = match standing {
        Standing::Synced => "is in sync again",
        Standing::Held => "has changes that are held",
        Standing::Failed => "failed to sync",
        Standing::WorkloadFailed => "has workloads that failed",
    };
    let at = commit.as_ref().map(|commit| format!(" at {commit:.8}")).unwrap_or_default();
    let mut text = format!("rayform: {environment} {what}{at}");
    let mut lines: Vec<_> = details.iter().take(MAX_LINES).map(|line| excerpt(line, 300)).collect();
    if details.len() > MAX_LINES {
        lines.push(format!("and {} more", details.len() - MAX_LINES));
    }
    if !lines.is_empty() {
        // In a code block, which it cannot close, people's text mentions and links nothing.
        text += &format!("\n```\n{}\n```", lines.join("\n").replace('`', "'"));
    }
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({"text": text, "environment": environment, "commit": commit, "standing": standing})
}

#[cfg(test)]
mod tests {
    use super::*;

    fn notice(standing: Standing, details: &[&str]) -> Notice {
        let details = details.iter().map(|line| line.to_string()).collect();
        Notice { environment: "prod".into(), commit: Some("0123456789".into()), standing, details }
    }

    #[test]
    fn peoples_text_stays_text() {
        let message = message(&notice(Standing::Failed, &["``` <!channel> & <https://a|b>"]));
        let body = "''' &lt;!channel&gt; &amp; &lt;https://a|b&gt;";
        let expected = format!("rayform: prod failed to sync at 01234567\n```\n{body}\n```");
        assert_eq!(message["text"], expected);
    }

    #[test]
    fn trouble_is_told_once() {
        let (fine, one) = (notice(Standing::Synced, &[]), notice(Standing::Held, &["a"]));
        let two = notice(Standing::Held, &["a", "b"]);
        assert!(!is_news(None, &fine) && !is_news(Some(&one), &one) && !is_news(Some(&two), &one));
        assert!(is_news(None, &one) && is_news(Some(&one), &two) && is_news(Some(&two), &fine));
    }
}
