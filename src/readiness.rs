//! How a pod is, as the controller and the plugin both see it.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod};

pub fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}

/// Init containers first.
pub fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]).flatten().flatten()
}
