//! The controllers and people around rayform, and the truth about every run.

use std::collections::BTreeMap;

use fastrand::Rng;
use rayform::admission::{self, Admission};
use rayform::health::Phase;
use rayform::id::Id;
use rayform::json::text;
use rayform::stamp;
use serde_json::{Value, json};

use crate::server::{Fault, Objects};

/// How often people have asked for something that may disturb a workload.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Asked {
    /// An edit to what a job computes, a rerun, or an approval.
    pub again: u32,
    /// Those, or any other edit to its own document, or its removal.
    pub anything: u32,
    pub approvals: u32,
}

/// One object that rayform created.
#[derive(Clone, Debug)]
pub struct Life {
    pub id: Id,
    pub run: String,
    pub asked: Asked,
    pub has_started: bool,
    pub outcome: Option<Phase>,
}

pub struct World {
    pub objects: Objects,
    pub wrapper: Admission,
    pub random: Rng,
    /// The chance that a call fails, and that something happens just before one.
    pub turbulence: f64,
    pub writes: usize,
    pub asked: BTreeMap<String, Asked>,
    /// By the UID of the outermost object.
    pub lives: BTreeMap<String, Life>,
    last_started: BTreeMap<String, String>,
    pub violations: Vec<String>,
    pub log: Vec<String>,
}

const WORKLOADS: [&str; 3] = ["rayjobs", "rayclusters", "appwrappers"];

fn plural(id: &Id) -> &'static str {
    WORKLOADS[usize::from(!id.is_job())]
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

impl World {
    pub fn new(seed: u64) -> Self {
        Self {
            objects: Objects::default(),
            wrapper: [Admission::AppWrapper, Admission::Mcad][seed as usize % 2],
            random: Rng::with_seed(seed),
            turbulence: 0.0,
            writes: 0,
            asked: BTreeMap::new(),
            lives: BTreeMap::new(),
            last_started: BTreeMap::new(),
            violations: Vec::new(),
            log: Vec::new(),
        }
    }

    pub fn before_call(&mut self) -> Option<Fault> {
        if self.random.f64() < self.turbulence * 3.0 {
            self.stir();
        }
        let faults = [
            Fault::CrashBefore,
            Fault::CrashAfter,
            Fault::ErrorBefore,
            Fault::ErrorAfter,
            Fault::Refusal,
        ];
        (self.random.f64() < self.turbulence).then(|| self.random.choice(faults)).flatten()
    }

    pub fn create(&mut self, plural: &str, mut object: Value) -> Value {
        if matches!(Admission::of(&object), Admission::Kueue | Admission::AppWrapper) {
            object["spec"]["suspend"] = true.into();
        }
        let object = self.objects.put(plural, object);
        if WORKLOADS.contains(&plural) {
            let id = Id::of(admission::unwrap(&object));
            let run = stamp::run_id(
                &id,
                text(&object["metadata"]["annotations"][stamp::NONCE_ANNOTATION]),
            );
            self.log.push(format!("  rayform creates {plural} {run}"));
            let asked = self.asked(&id);
            self.lives.insert(
                uid(&object).into(),
                Life { id, run, asked, has_started: false, outcome: None },
            );
            if Admission::of(&object) == Admission::None {
                self.note_start(uid(&object));
            }
        }
        object
    }

    /// Kueue takes every pod from admitted work whose pod templates or counts change.
    pub fn check_update(&mut self, before: &Value, after: &Value) {
        let is_admitted =
            Admission::of(before) == Admission::Kueue && before["spec"]["suspend"] != true;
        let is_frozen = is_admitted || admission::is_wrapper(before);
        if self.lives.contains_key(uid(before)) && is_frozen && before["spec"] != after["spec"] {
            self.violations
                .push(format!("the spec of {} was rewritten", before["metadata"]["name"]));
        }
        if let Some(id) =
            self.lives.get(uid(before)).filter(|life| !life.has_started).map(|life| life.id.clone())
        {
            self.lives.get_mut(uid(before)).unwrap().asked = self.asked(&id);
        }
    }

    pub fn delete(&mut self, plural: &str, mut object: Value, in_foreground: bool) {
        if let Some(life) = self.lives.get(uid(&object)) {
            self.log.push(format!("  rayform deletes {plural} {}", life.run));
            let asked = self.asked(&life.id);
            let was_asked = if life.id.is_job() {
                asked.approvals > life.asked.approvals
            } else {
                asked.anything > life.asked.anything
            };
            if life.has_started && life.outcome.is_none() && !was_asked {
                self.violations.push(format!("{} was deleted while running, unasked", life.run));
            }
        }
        object["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z".into();
        let object = self.objects.put(plural, object);
        if !in_foreground {
            self.objects.remove(plural, text(&object["metadata"]["name"]));
        }
    }

    fn asked(&self, id: &Id) -> Asked {
        self.asked.get(&id.name).copied().unwrap_or_default()
    }

    fn note_start(&mut self, uid: &str) {
        let life = self.lives.get_mut(uid).unwrap();
        if std::mem::replace(&mut life.has_started, true) || !life.id.is_job() {
            return;
        }
        let life = life.clone();
        let Some(last) = self.last_started.insert(life.id.name.clone(), uid.into()) else { return };
        let last = &self.lives[&last];
        let was_asked = match last.outcome {
            Some(Phase::Failed) => life.asked.anything > last.asked.anything,
            _ => life.asked.again > last.asked.again,
        };
        if !was_asked {
            self.violations.push(format!("{} repeats {}, unasked", life.run, last.run));
        }
    }

    /// One thing that a controller or a person does to one workload.
    pub fn stir(&mut self) {
        let outermost: Vec<_> =
            self.objects.stored.iter().filter(|(_, it)| self.lives.contains_key(uid(it))).collect();
        let chosen = self
            .random
            .choice(outermost)
            .map(|((plural, _), object)| (plural.clone(), object.clone()));
        match (self.random.u8(..12), chosen) {
            (0..3, _) | (_, None) => self.collect_garbage(),
            (_, Some((_, object))) if object["metadata"]["deletionTimestamp"].is_string() => {}
            (3..7, Some((plural, object))) => self.set_admitted(&plural, object, true),
            (7, Some((plural, object))) => self.set_admitted(&plural, object, false),
            (8..11, Some((_, object))) => {
                let outcome = if self.random.bool() { Phase::Succeeded } else { Phase::Failed };
                self.finish(&object, outcome);
            }
            (_, Some((plural, object))) => {
                self.log.push(format!("  someone deletes {}", self.lives[uid(&object)].run));
                self.objects.remove(&plural, text(&object["metadata"]["name"]));
            }
        }
    }

    /// Lets everything that lives run to its end.
    pub fn calm(&mut self) {
        self.collect_garbage();
        for ((plural, _), object) in self.objects.stored.clone() {
            if self.lives.contains_key(uid(&object)) {
                self.set_admitted(&plural, object.clone(), true);
                self.finish(&object, Phase::Succeeded);
            }
        }
    }

    fn collect_garbage(&mut self) {
        self.objects.stored.retain(|_, object| object["metadata"]["deletionTimestamp"].is_null());
        let owners: Vec<String> =
            self.objects.stored.values().map(|object| uid(object).into()).collect();
        self.objects.stored.retain(|_, object| {
            object["metadata"]["ownerReferences"][0]["uid"]
                .as_str()
                .is_none_or(|owner| owners.iter().any(|it| it == owner))
        });
    }

    fn set_admitted(&mut self, outer: &str, mut object: Value, is_admitted: bool) {
        let (admission, life) = (Admission::of(&object), self.lives[uid(&object)].clone());
        if admission == Admission::None
            || life.outcome.is_some()
            || !(is_admitted || life.has_started)
        {
            return;
        }
        let before = object.clone();
        match admission {
            Admission::Mcad => {
                let state = if is_admitted { "Running" } else { "Pending" };
                object["status"] = json!({"state": state, "conditions": [{"type": "Dispatched"}]});
            }
            Admission::AppWrapper => {
                object["spec"]["suspend"] = (!is_admitted).into();
                object["metadata"]["finalizers"] = json!(["workload.codeflare.dev/finalizer"]);
                object["status"] =
                    json!({"phase": if is_admitted { "Running" } else { "Suspended" }});
            }
            _ => {
                object["spec"]["suspend"] = (!is_admitted).into();
                object["metadata"]["managedFields"] =
                    json!([{"manager": "kueue", "fieldsV1": {"f:spec": {"f:suspend": {}}}}]);
            }
        }
        if object == before {
            return;
        }
        self.log.push(format!(
            "  {} is {}",
            life.run,
            if is_admitted { "admitted" } else { "evicted" }
        ));
        let object = self.objects.put(outer, object);
        self.note_start(uid(&object));
        if admission.wraps() {
            if self.objects.remove(plural(&life.id), &life.id.name).is_some() && is_admitted {
                self.violations
                    .push(format!("{} was created while its child's name was in use", life.run));
            }
            let mut child = admission::unwrap(&object).clone();
            child["metadata"]["ownerReferences"] =
                json!([{"uid": uid(&object), "controller": true}]);
            is_admitted.then(|| self.objects.put(plural(&life.id), child));
        }
    }

    fn finish(&mut self, object: &Value, outcome: Phase) {
        let life = self.lives.get_mut(uid(object)).unwrap();
        let job =
            self.objects.get("rayjobs", &life.id.name).filter(|job| job["spec"]["suspend"] != true);
        let Some(mut job) = job.filter(|_| life.has_started && life.outcome.is_none()).cloned()
        else {
            return;
        };
        life.outcome = Some(outcome);
        self.log.push(format!("  {} {outcome}", life.run));
        job["status"] = match outcome {
            Phase::Succeeded => {
                json!({"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"})
            }
            _ => json!({"jobDeploymentStatus": "Failed", "jobStatus": "FAILED"}),
        };
        self.objects.put("rayjobs", job);
    }
}
