//! A kind that the cluster lacks, or has in another version.

use crate::admission::Admission;
use crate::error::Error;
use crate::live::Listing;
use crate::ray;

/// Names what is missing from the cluster, and what to do about it.
pub(super) fn require_served(listing: &Listing, api_version: &str) -> Result<(), Error> {
    let kind = &listing.scope.kind;
    let mode_of = |version: &str| {
        [Admission::AppWrapper, Admission::Mcad]
            .into_iter()
            .find(|it| it.wrapper_api_version() == Some(version))
    };
    match (listing.served(), mode_of(api_version)) {
        (Some(served), _) if served == api_version => Ok(()),
        (Some(served), wanted) => {
            let error =
                Error::new(format!("the cluster serves {kind} as {served}, not {api_version}"));
            Err(match (wanted, mode_of(served)) {
                (Some(wanted), Some(mode)) => error.hint(format!(
                    "that is the other generation of AppWrapper: set `policy.admission: {}` in place of `{}`",
                    mode.as_str(),
                    wanted.as_str()
                )),
                _ => error.hint(format!("upgrade its CRD, or write the manifest as {served}")),
            })
        }
        (None, wanted) => {
            let missing = format!(
                "the cluster lacks the CRD for {} ({api_version})",
                match api_version {
                    ray::API_VERSION if kind != "RayCronJob" => "RayCluster, RayJob or RayService",
                    _ => kind,
                }
            );
            Err(Error::new(missing).hint(match wanted {
                Some(Admission::Mcad) => "install MCAD, or choose another `policy.admission`",
                Some(_) => {
                    "install the AppWrapper controller, or choose another `policy.admission`"
                }
                None if api_version == ray::API_VERSION => {
                    "install the KubeRay operator with its CRDs"
                }
                None => {
                    "install the controller that defines it, or correct `apiVersion` and `kind`"
                }
            }))
        }
    }
}
