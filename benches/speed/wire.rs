//! Bare requests: the least that any tool could send.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use futures::{AsyncBufReadExt, StreamExt, stream};
use http::Request;
use rayform::cluster::{Connection, Resource};
use rayform::json::text;
use serde_json::Value;
use tokio::runtime::Runtime;

const AT_A_TIME: usize = 16;

pub struct Wire {
    runtime: Runtime,
    client: kube::Client,
}

impl Wire {
    pub fn to(kubeconfig: &Path) -> Self {
        let runtime = Runtime::new().unwrap();
        let connection = Connection { kubeconfig: Some(kubeconfig.into()), context: None };
        let client = runtime.block_on(connection.open(None)).unwrap().client().clone();
        Self { runtime, client }
    }

    /// Each must succeed. The answers are read, and not parsed.
    pub fn send(&self, requests: Vec<Request<Vec<u8>>>) {
        let send = |request| async { drop(self.client.request_text(request).await.unwrap()) };
        self.runtime.block_on(stream::iter(requests).for_each_concurrent(AT_A_TIME, send));
    }

    /// Each object of a collection as it changes from now on, and when that was heard.
    pub fn watch(&self, collection: &str) -> Receiver<(Instant, Value)> {
        let list = get(&format!("{collection}?limit=1"));
        let list: Value = self.runtime.block_on(self.client.request(list)).unwrap();
        let version = text(&list["metadata"]["resourceVersion"]);
        let watch = get(&format!("{collection}?watch=true&resourceVersion={version}"));
        let (client, (sender, receiver)) = (self.client.clone(), mpsc::channel());
        self.runtime.spawn(async move {
            let mut lines = std::pin::pin!(client.request_stream(watch).await.unwrap().lines());
            while let Some(Ok(line)) = lines.next().await {
                let heard = Instant::now();
                let mut event: Value = serde_json::from_str(&line).unwrap();
                let _ = sender.send((heard, event["object"].take()));
            }
        });
        receiver
    }
}

pub fn get(path: &str) -> Request<Vec<u8>> {
    Request::get(path).body(Vec::new()).unwrap()
}

pub fn create(object: &Value) -> Request<Vec<u8>> {
    let request = Request::post(path(object, "")).header("content-type", "application/json");
    request.body(object.to_string().into()).unwrap()
}

pub fn set_status(object: &Value, status: &Value) -> Request<Vec<u8>> {
    let path = path(object, text(&object["metadata"]["name"]));
    let request = Request::patch(format!("{path}/status?fieldManager=kuberay-operator"));
    let request = request.header("content-type", "application/merge-patch+json");
    request.body(serde_json::json!({"status": status}).to_string().into()).unwrap()
}

fn path(object: &Value, name: &str) -> String {
    let resource = Resource::regular(text(&object["apiVersion"]), text(&object["kind"]));
    resource.path(text(&object["metadata"]["namespace"]), name)
}
