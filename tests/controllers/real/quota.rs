//! The webhooks accept what rayform renders, and Kueue charges for it what rayform says.

use std::path::Path;

use rayform::admission::Admission;
use rayform::json::{items, text};
use rayform::quantity::Quantity;
use rayform::quota::{self, Resources};
use serde_json::{Value, json};

use super::Real;
use crate::support::{examples, upstream, wait_for};

/// What one pod set asks for, without the zeros.
type Amounts = Vec<(String, Quantity)>;

#[test]
#[ignore = "needs real controllers"]
fn the_webhooks_accept_every_example() {
    let real = Real::new("kueue", 0);
    for (environment, manifests) in examples::rendered() {
        for manifest in manifests.into_iter().filter(|m| Admission::of(m) != Admission::Mcad) {
            examples::assert_accepted(&real.ns, &environment, manifest);
        }
    }
}

#[test]
#[ignore = "needs real controllers and the upstream samples"]
fn quota_agrees_with_kueue_on_labelled_samples() {
    compare("kueue");
}

#[test]
#[ignore = "needs real controllers and the upstream samples"]
fn quota_agrees_with_kueue_on_wrapped_samples() {
    compare("appwrapper");
}

fn compare(admission: &str) {
    // The queue has no quota, and a Workload that waits states its requests.
    let real = Real::new(admission, 0);
    let samples = samples(&upstream().expect("set RAYFORM_TEST_UPSTREAM").join("samples"));
    let (mut agreed, mut faults) = (0, Vec::new());
    for (origin, sample) in &samples {
        let Some(manifest) = queued_form(&real, sample) else { continue };
        let predicted: Vec<_> =
            quota::charged(&manifest).chunks(1).map(quota::total).map(amounts).collect();
        match charge(&real, manifest) {
            Ok(charged) if charged == predicted => agreed += 1,
            Ok(charged) => {
                faults.push(format!("{origin}: {predicted:?}, but Kueue has {charged:?}"))
            }
            Err(message) => faults.push(format!("{origin}: {message}")),
        }
    }
    let queued = agreed + faults.len();
    println!("{admission}: {} samples, {queued} queued, {agreed} agree", samples.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(agreed > samples.len() / 2, "rayform refused most of the samples");
}

/// Each Ray object in the files under a folder, with the file's name.
fn samples(path: &Path) -> Vec<(String, Value)> {
    if path.is_dir() {
        return path
            .read_dir()
            .unwrap()
            .flat_map(|entry| samples(&entry.unwrap().path()))
            .collect();
    }
    let documents = rayform::yaml::parse_all(&std::fs::read_to_string(path).unwrap());
    let documents = documents.unwrap_or_else(|error| panic!("{}: {error:?}", path.display()));
    let file = path.file_name().unwrap().display().to_string();
    let ray_objects =
        documents.into_iter().filter(|document| document["apiVersion"] == "ray.io/v1");
    ray_objects.map(|document| (file.clone(), document)).collect()
}

/// What rayform renders from a sample, unless it refuses that or does not queue it.
fn queued_form(real: &Real, sample: &Value) -> Option<Value> {
    let mut sample = sample.clone();
    let name = format!("sample-{}", crate::support::unique());
    sample["metadata"] = json!({"name": name});
    if sample["kind"] == "RayService" && real.repo.read("environments/test.yaml").contains("kueue")
    {
        sample["metadata"]["annotations"] = json!({"rayform.dev/admission": "kueue"});
    }
    if sample["kind"] == "RayJob" {
        // Kueue insists on the shutdown, which costs nothing.
        sample["spec"]["shutdownAfterJobFinishes"] = true.into();
        sample["spec"].as_object_mut().unwrap().remove("deletionStrategy");
    }
    real.repo.write("workloads/sample.json", sample.to_string());
    let output = real.repo.rayform("render -o json");
    if output.code != Some(0) {
        println!("refused: {}", output.exits(2).stderr.lines().next().unwrap());
        return None;
    }
    Some(output.json()["items"][0].take())
        .filter(|manifest| Admission::of(manifest) != Admission::None)
}

/// The total of each pod set in the Workload that Kueue makes.
fn charge(real: &Real, manifest: Value) -> Result<Vec<Amounts>, String> {
    let created = real.ns.try_create(manifest, "").map_err(|refusal| refusal.message)?;
    let selector = format!("kueue.x-k8s.io/job-uid={}", text(&created["metadata"]["uid"]));
    let charged = wait_for("Kueue to judge the Workload", || {
        let status = real.ns.select("Workload", &selector).pop()?["status"].take();
        let waiting = items(&status["resourceRequests"]).iter().map(|set| &set["resources"]);
        // A sample that asks for no CPU is admitted.
        let admitted = items(&status["admission"]["podSetAssignments"]).iter();
        let sets = waiting.chain(admitted.map(|set| &set["resourceUsage"]));
        Some(sets.map(Resources::read).map(amounts).collect::<Vec<_>>())
            .filter(|sets| !sets.is_empty())
    });
    real.ns.delete(text(&created["kind"]), text(&created["metadata"]["name"]));
    Ok(charged)
}

fn amounts(resources: Resources) -> Amounts {
    resources.iter().map(|(name, amount)| (name.to_owned(), amount)).collect()
}
