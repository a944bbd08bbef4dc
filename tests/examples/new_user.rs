//! From an empty folder to a job in the cluster. `scripts/check-install` runs this on installed binaries.

use crate::support::Lab;

#[test]
fn init_render_and_sync_work_in_every_mode() {
    for (admission, queue, created) in [
        ("none", "", "create rayjobs/hello"),
        ("kueue", "--queue main", "create rayjobs/hello"),
        ("appwrapper", "--queue main", "create appwrappers/hello"),
        ("mcad", "", "create appwrappers/hello"),
    ] {
        let lab = Lab::new(admission);
        lab.repo.remove("rayform.yaml").remove("environments");
        let namespace = &lab.ns.name;
        lab.rayform(&format!("init --namespace {namespace} --admission {admission} {queue}"))
            .success();
        lab.rayform("check").success();
        lab.rayform("render").success().says("kind: RayJob");
        lab.repo.commit("Start");
        lab.rayform("diff").exits(1).wrote_nothing();
        lab.rayform("sync").success().wrote(&[created]);
        lab.rayform("diff").success();
    }
}
