//! The two kinds of resource. Inside the operator, both are an [`MCPServer`].

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::Resource;
use kube::api::ApiResource;

use super::gateway::MCPGateway;
use super::spec::MCPServer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum ResourceKind {
    Server,
    Gateway,
}

impl ResourceKind {
    pub const ALL: [Self; 2] = [Self::Server, Self::Gateway];

    pub fn name(self) -> &'static str {
        ["MCPServer", "MCPGateway"][self as usize]
    }

    pub fn short_name(self) -> &'static str {
        ["mcpsrv", "mcpgw"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub fn id_of(self, full_name: &str) -> String {
        format!("{}/{full_name}", self.name())
    }

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Server => ApiResource::erase::<MCPServer>(&()),
            Self::Gateway => ApiResource::erase::<MCPGateway>(&()),
        }
    }
}

impl MCPServer {
    pub fn resource_kind(&self) -> ResourceKind {
        if self.spec.membership.is_some() { ResourceKind::Gateway } else { ResourceKind::Server }
    }

    /// `KIND/NAMESPACE/NAME`.
    pub fn id(&self) -> String {
        self.resource_kind().id_of(&self.full_name())
    }

    /// What its children have. There is none before it is stored.
    pub fn owner_reference(&self) -> Option<OwnerReference> {
        Some(OwnerReference { kind: self.resource_kind().name().into(), ..self.controller_owner_ref(&())? })
    }

    /// What its Events have.
    pub fn reference(&self) -> ObjectReference {
        ObjectReference { kind: Some(self.resource_kind().name().into()), ..self.object_ref(&()) }
    }
}
