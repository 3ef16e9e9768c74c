//! What a registry says of an image.

#[derive(Clone)]
pub struct Image {
    /// Of the index, if there is one, so that it suits any node.
    pub digest: String,
    pub entrypoint: Option<Entrypoint>,
}

#[derive(Clone)]
pub struct Entrypoint {
    pub entrypoint: Vec<String>,
    pub cmd: Vec<String>,
}
