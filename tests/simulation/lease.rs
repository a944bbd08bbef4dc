//! The Lease against a slow server, on a clock that the test moves.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Method, Request, Response};
use kube::client::Body;
use rayform::cluster::Cluster;
use rayform::cluster::lease::{DURATION, Lease};
use tokio::time::{Instant, sleep};

/// It stores each write at once, and answers it after the next of `delays`. When those have run
/// out, nothing reaches it. Also gives when it last stored one.
fn slow_server(delays: Vec<Duration>) -> (Cluster, Arc<Mutex<Instant>>) {
    let stored_at = Arc::new(Mutex::new(Instant::now()));
    let (mut delays, clock) = (delays.into_iter(), stored_at.clone());
    let service = tower::service_fn(move |request: Request<Body>| {
        let is_read = request.method() == Method::GET;
        let delay = if is_read { Some(Duration::ZERO) } else { delays.next() };
        let clock = clock.clone();
        async move {
            let Some(delay) = delay else { return std::future::pending().await };
            *clock.lock().unwrap() = Instant::now();
            sleep(delay).await;
            let answer = Response::builder().status(if is_read { 404 } else { 200 });
            Ok::<_, Infallible>(answer.body(request.into_body()).unwrap())
        }
    });
    (Cluster::new(kube::Client::new(service, "default"), "slow"), stored_at)
}

#[tokio::test(start_paused = true)]
async fn a_holder_gives_up_before_another_can_take_over_however_slow_the_answers() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let delays = (0..random.usize(1..5)).map(|_| Duration::from_secs(random.u64(..12)));
        let (cluster, stored_at) = slow_server(delays.collect());
        let mut lease = Lease::new(cluster, "namespace", "name");
        assert!(lease.try_acquire().await.unwrap());
        lease.keep().await;
        let silence = stored_at.lock().unwrap().elapsed();
        assert!(silence < DURATION, "seed {seed}: it held on for {silence:?} after its last write");
    }
}
