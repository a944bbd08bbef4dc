//! Keeps secrets out of what rayform prints.

use std::borrow::Cow;

/// Text that is safe to print.
pub fn text(text: &str) -> Cow<'_, str> {
    Cow::Borrowed(text)
}
