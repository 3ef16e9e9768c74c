//! Whether a gateway has taken the route that `spec.expose` makes.

use kube::ResourceExt;
use serde_json::Value;

use super::problem::Problem;
use crate::api::{Ingress, MCPServer, ParentRef};

#[derive(Clone, Default)]
pub enum Route {
    /// Or none is asked for.
    #[default]
    Taken,
    Awaited(String),
    Refused(Problem),
    /// Not every Ingress controller says that it serves one.
    Unconfirmed,
}

/// The route as the API server has it.
#[derive(Default)]
pub struct RouteStatus {
    pub generation: Option<i64>,
    pub status: Value,
}

/// What an Ingress needs, as far as that could be read.
#[derive(Default)]
pub struct IngressNeeds {
    pub lacks_certificate: bool,
    /// The names of the IngressClasses.
    pub classes: Option<Vec<String>>,
}

impl Route {
    pub(super) fn of(server: &MCPServer, route: &RouteStatus, needs: &IngressNeeds) -> Self {
        let Some(expose) = &server.spec.expose else { return Self::Taken };
        match &expose.ingress {
            Some(ingress) => Self::of_ingress(ingress, &route.status, needs),
            None => {
                let namespace = server.namespace().unwrap_or_default();
                let each = expose.parent_refs.iter().map(|parent| Self::of_parent(parent, &namespace, route));
                each.max_by_key(|it| (matches!(it, Self::Refused(_)), matches!(it, Self::Awaited(_))))
                    .unwrap_or_default()
            }
        }
    }

    fn of_parent(parent: &ParentRef, own_namespace: &str, route: &RouteStatus) -> Self {
        let (name, namespace) = (&parent.name, parent.namespace.as_deref().unwrap_or(own_namespace));
        let is_its = |it: &&Value| {
            let named = &it["parentRef"];
            named["name"] == **name
                && named["namespace"].as_str().unwrap_or(own_namespace) == namespace
                && named["sectionName"]
                    .as_str()
                    .is_none_or(|section| Some(section) == parent.section_name.as_deref())
        };
        let conditions = list(&route.status["parents"]).filter(is_its).flat_map(|it| list(&it["conditions"]));
        let current = conditions
            .filter(|it| it["observedGeneration"].as_i64().is_none_or(|seen| Some(seen) == route.generation));
        let current =
            Vec::from_iter(current.filter(|it| it["type"] == "Accepted" || it["type"] == "ResolvedRefs"));
        if let Some(refusal) = current.iter().find(|it| it["status"] == "False") {
            let [reason, text] = ["reason", "message"].map(|key| refusal[key].as_str().unwrap_or_default());
            let is_about_timeouts = reason == "UnsupportedValue" || text.to_lowercase().contains("timeout");
            let fix = if is_about_timeouts {
                "set spec.expose.timeouts: false"
            } else {
                "correct spec.expose, or the Gateway's listeners"
            };
            Self::Refused(Problem::new(
                "RouteRefused",
                format!("Gateway {namespace}/{name} refuses the route, so {fix}. {reason}: {text}"),
            ))
        } else if current.iter().any(|it| it["type"] == "Accepted" && it["status"] == "True") {
            Self::Taken
        } else {
            Self::Awaited(format!(
                "Gateway {namespace}/{name} has not accepted the route yet: if this lasts, check that it exists and has a controller"
            ))
        }
    }

    fn of_ingress(ingress: &Ingress, status: &Value, needs: &IngressNeeds) -> Self {
        let has_address = list(&status["loadBalancer"]["ingress"]).next().is_some();
        let lacks_class = |all: &&Vec<String>| {
            !all.iter().any(|it| ingress.class_name.as_ref().is_none_or(|name| name == it))
        };
        match (needs.classes.as_ref().filter(lacks_class), &ingress.tls_secret_name) {
            (Some(all), _) if !has_address && all.is_empty() => Self::Awaited(
                "The cluster has no IngressClass: install an Ingress controller, or remove spec.expose"
                    .into(),
            ),
            (Some(all), _) if !has_address => Self::Awaited(format!(
                "No controller has taken the Ingress: set spec.expose.ingress.className to one of the cluster's classes, {all:?}"
            )),
            (_, Some(secret)) if needs.lacks_certificate => Self::Awaited(format!(
                "Secret {secret:?} of spec.expose.ingress does not exist yet: create it, or have it issued"
            )),
            _ if has_address => Self::Taken,
            _ => Self::Unconfirmed,
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        matches!(self, Self::Unconfirmed).then(|| {
            "The Ingress has no address, so it may not be served: check spec.expose.ingress.className, and that its controller publishes one".into()
        })
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::server;

    fn told(expose: &str, status: &str, needs: &IngressNeeds) -> String {
        let route = RouteStatus { generation: Some(2), status: serde_yaml::from_str(status).unwrap() };
        match Route::of(&server(&format!("expose: {{host: h, {expose}}}")), &route, needs) {
            Route::Taken => "taken".into(),
            Route::Awaited(message) | Route::Refused(Problem { message, .. }) => message,
            Route::Unconfirmed => "unconfirmed".into(),
        }
    }

    #[test]
    fn a_route_is_taken_when_its_own_gateway_has_accepted_this_generation() {
        for (parent, conditions, words) in [
            ("name: g", "{type: Accepted, status: 'True', observedGeneration: 2}", "taken"),
            ("name: g, namespace: shop", "{type: Accepted, status: 'True'}", "taken"),
            ("name: g, namespace: other", "{type: Accepted, status: 'True'}", "not accepted the route yet"),
            (
                "name: g",
                "{type: Accepted, status: 'False', observedGeneration: 1}",
                "not accepted the route yet",
            ),
            ("name: g", "{type: Accepted, status: 'False', reason: UnsupportedValue}", "timeouts: false"),
            (
                "name: g",
                "{type: Accepted, status: 'True'}, {type: ResolvedRefs, status: 'False', message: why}",
                "why",
            ),
        ] {
            let status = format!("parents: [{{parentRef: {{{parent}}}, conditions: [{conditions}]}}]");
            let seen = told("parentRefs: [{name: g}]", &status, &IngressNeeds::default());
            assert!(seen.contains(words), "{conditions}: {seen}");
        }
    }

    #[test]
    fn an_ingress_needs_a_controller_and_its_certificate() {
        let (address, classes) = ("loadBalancer: {ingress: [{ip: 192.0.2.1}]}", Some(vec!["a".to_owned()]));
        for (class, status, classes, lacks_certificate, words) in [
            ("a", address, &classes, false, "taken"),
            ("b", address, &classes, false, "taken"),
            ("a", address, &classes, true, "does not exist yet"),
            ("b", "{}", &classes, false, r#"classes, ["a"]"#),
            ("a", "{}", &classes, false, "unconfirmed"),
            ("b", "{}", &None, false, "unconfirmed"),
        ] {
            let needs = IngressNeeds { lacks_certificate, classes: classes.clone() };
            let seen = told(&format!("ingress: {{className: {class}, tlsSecretName: s}}"), status, &needs);
            assert!(seen.contains(words), "{class} {status}: {seen}");
        }
    }
}
