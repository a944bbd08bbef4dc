//! The page's files, which are part of the binary.

use axum::Router;
use axum::response::Response;
use axum::routing::get;
use http::HeaderValue;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};

/// Nothing loads from elsewhere, and the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! assets {
    ($($name:literal),*) => {
        [$((concat!("/assets/", $name), include_str!(concat!("assets/", $name)))),*]
    };
}

pub(super) fn routes() -> Router {
    let assets = assets!(
        "icon.svg",
        "theme.css",
        "layout.css",
        "parts.css",
        "app.js",
        "client.js",
        "dom.js",
        "route.js",
        "frame.js",
        "workloads.js",
        "timeline.js",
        "changes.js",
        "history.js",
        "why.js"
    );
    let files = [("/", include_str!("assets/index.html"))].into_iter().chain(assets);
    files.fold(Router::new(), |router, (path, body)| {
        let format = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        router.route(path, get(([(CONTENT_TYPE, format)], body)))
    })
}

pub(super) async fn harden(mut response: Response) -> Response {
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}
