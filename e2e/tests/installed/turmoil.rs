//! Everything at once. People sign in, and call through a gateway to servers that sleep, scale and run canaries, while
//! pods, the sign-in service and the operator are killed at random. `e2e/stress` runs it for ten minutes.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::Release;
use crate::cluster::{HTTP, NODE, Pod, STDIO, Server};
use crate::rollouts::version;
use crate::sign_in::authority::{Authority, SECRET};
use crate::sign_in::browser::Browser;
use crate::sign_in::program::Program;
use crate::sign_in::rig::{ISSUER, Site, resource};
use crate::sleep::SLEEP;
use crate::stress::size;
use crate::stress::tally::{BROKEN, Tally, Witness, connections, result};
use crate::support::clients::{Balancer, Session};
use crate::support::{Connections, Request, eventually, require};

const PEOPLE: [&str; 4] = ["ada", "bob", "cyd", "dee"];
/// The first is always in use. Each other one has calls for a fifth of each cycle, and can sleep in the rest.
const MEMBERS: [&str; 3] = ["busy", "own", "shared"];
const CYCLE: u64 = 60;
/// A call that takes longer has hung. The gateway's `limits.timeout` is two thirds of it.
const PATIENCE: Duration = Duration::from_secs(60);
const UNCONNECTED: &str = "Connect the account, and try again";

struct Company {
    release: Release,
    provider: Arc<Authority>,
    forge: Arc<Authority>,
    witness: Witness,
    tally: Tally,
    /// The tags of the calls that were told to try again, and so must not have run.
    refused: RefCell<Vec<String>>,
    calls: Cell<usize>,
    sign_ins: Cell<usize>,
}

impl Site for Company {
    fn authorities(&self) -> [&Authority; 2] {
        [&self.provider, &self.forge]
    }

    fn address(&self) -> String {
        format!("mcp-operator-sign-in.{}.svc", self.release.home.0)
    }
}

/// A client in which someone has signed in.
struct Person {
    name: &'static str,
    token: String,
    /// Half of them have a legacy client.
    session: Option<Session>,
}

impl Company {
    async fn start() -> Self {
        let release = Release::prepare("turmoil", "cluster/bin/helm").await;
        let [(provider, provider_ca), (forge, ca)] =
            [Authority::with_tls("provider").await, Authority::with_tls("forge").await];
        // So that credentials are renewed on the way.
        forge.state().lifetime = 90;
        release
            .home
            .kubectl(&format!("create secret generic client --from-literal clientSecret={SECRET}-client"))
            .await;
        release.home.install_people().await;
        let oauth = json!({"authorizeUrl": format!("{}/authorize", forge.url), "tokenUrl": format!("{}/token", forge.url), "clientId": "mcp", "secretName": "client"});
        let sign_in = json!({
            "url": ISSUER,
            "provider": {"issuer": provider.url, "clientId": "mcp", "secretName": "client", "ca": provider_ca},
            "services": {"forge": {"servers": [format!("{}/*", release.watched.0)], "ca": ca, "oauth": oauth}},
        });
        release.deploy("install", json!({"signIn": sign_in, "remotes": {"internal": [NODE]}})).await;
        let (witness, tally) = (Witness::start().await, Tally::default());
        Self {
            release,
            provider,
            forge,
            witness,
            tally,
            refused: RefCell::default(),
            calls: 0.into(),
            sign_ins: 0.into(),
        }
    }

    async fn serve(&self) -> (Server<'_>, Vec<Server<'_>>) {
        let common = "gateways: [tools], limits: {timeout: 30s}, rollout: {soak: 2s, canary: {steps: [{weight: 30, duration: 5s}], minCalls: 2}}";
        let scaled = "autoscaling: {maxReplicas: 3, targetCallsInFlight: 1, behavior: {scaleDown: {stabilizationWindowSeconds: 10}}}";
        let kinds = [
            format!(
                "{HTTP} personalCredential: {{service: forge, header: Authorization}}, {scaled}, {common}"
            ),
            format!(
                "{STDIO} personalCredential: {{service: forge, env: TOKEN}}, stdio: {{mode: PerCaller}}, {SLEEP} {common}"
            ),
            format!("{STDIO} args: [--eras, legacy], replicas: 2, {SLEEP} {common}"),
        ];
        let namespace = &self.release.watched;
        let members =
            join_all(MEMBERS.iter().zip(&kinds).map(|(name, fields)| namespace.server(name, fields))).await;
        let auth = format!("auth: {{resource: '{}', signIn: {{groups: [staff]}}}}", resource("tools"));
        let gateway = namespace
            .gateway("tools", &format!("{auth}, members: [{{selector: {{}}}}], limits: {{timeout: 40s}}"))
            .await;
        gateway.whole().await;
        (gateway, members)
    }

    /// None if a pod died on the way, after which a person begins again.
    async fn sign_in(&self, name: &'static str, url: &str) -> Option<Person> {
        let whole_way = async {
            let (program, mut browser) = (Program::register(self, "tools").await, Browser::of(self, name));
            let mut page = program.allowed(&mut browser, &[]).await;
            if page.location.is_none() {
                page = browser.press(&page, "Connect").await;
            }
            let token = program.redeem(&page.answer()["code"], &[]).await.unwrap().access;
            let client = Balancer::one(url).with_token(&token);
            let session = if PEOPLE[..2].contains(&name) { Some(Session::open(&client).await) } else { None };
            self.sign_ins.update(|it| it + 1);
            Person { name, token, session }
        };
        timeout(Duration::from_secs(15), AssertUnwindSafe(whole_way).catch_unwind()).await.ok()?.ok()
    }

    async fn until_signed_in(&self, name: &'static str, url: &str) -> Person {
        eventually(async || self.sign_in(name, url).await.ok_or("cannot sign in".into())).await
    }

    async fn call(
        &self,
        person: &Person,
        member: &str,
        milliseconds: u64,
        connections: &Connections,
        url: &str,
    ) -> Result<(), String> {
        let (tag, start) = (self.calls.replace(self.calls.get() + 1).to_string(), Instant::now());
        let (tool, arguments) = (
            format!("{member}_witnessed-as"),
            json!({"tag": tag, "by": self.witness.address(), "ms": milliseconds}),
        );
        let request = person
            .session
            .as_ref()
            .map_or(Request::tool(&tool, arguments.clone()), |it| it.tool(&tool, arguments));
        let result = timeout(PATIENCE, result(request.bearer(&person.token), connections, url))
            .await
            .expect("a call hangs");
        let outcome = result.and_then(|it| check(&it, person.name, member, &tag));
        if outcome.as_ref().is_err_and(|it| it != BROKEN && !it.contains("outcome is unknown")) {
            self.refused.borrow_mut().push(tag);
        }
        self.tally.count(outcome.clone().err(), start);
        outcome
    }

    /// Someone calls one member, and signs in anew in each cycle.
    async fn work(&self, name: &'static str, member: usize, url: &str, start: Instant, time: Duration) {
        let (mut person, kept, mut cycle) = (self.until_signed_in(name, url).await, connections(), 0);
        let mut dice = fastrand::Rng::with_seed(name.bytes().map(u64::from).sum::<u64>() + member as u64);
        while start.elapsed() < time {
            let second = start.elapsed().as_secs() + 20 * member as u64;
            let is_rush = second % CYCLE < CYCLE / 5;
            let connections = if dice.u8(..4) == 0 { &connections() } else { &kept };
            if is_rush || member == 0 {
                let outcome = self
                    .call(
                        &person,
                        MEMBERS[member],
                        dice.u64(..if is_rush { 2000 } else { 40 }),
                        connections,
                        url,
                    )
                    .await;
                if std::mem::replace(&mut cycle, second / CYCLE) != cycle
                    || outcome.is_err_and(|it| it == UNCONNECTED)
                {
                    person = self.sign_in(name, url).await.unwrap_or(person);
                }
            }
            sleep(Duration::from_millis(200)).await;
        }
    }

    /// One pod, or every pod of its kind, dies with no warning.
    async fn strike(&self, dice: &mut fastrand::Rng) -> String {
        let Release { home, watched, .. } = &self.release;
        let kinds = ["server=busy", "server=own", "server=shared", "server=tools", "role=stand-in"]
            .map(|it| (watched, format!("mcp-operator.dev/{it}")));
        let own = ["app.kubernetes.io/component=sign-in", "app.kubernetes.io/component!=sign-in"]
            .map(|it| (home, it.to_owned()));
        let (namespace, selector) = dice.choice([&kinds[..], &own].concat()).unwrap();
        let mut pods = namespace.read("api/v1", &format!("pods?labelSelector={selector}")).await["items"]
            .as_array()
            .unwrap()
            .clone();
        dice.shuffle(&mut pods);
        pods.truncate(if dice.u8(..3) == 0 { usize::MAX } else { 1 });
        for pod in pods.iter().cloned().map(Pod) {
            for process in pod.processes() {
                process.try_signal(Signal::KILL);
            }
            namespace
                .kubectl(&format!("delete pod {} --force --grace-period 0 --ignore-not-found", pod.name()))
                .await;
        }
        format!("{} of {selector}", pods.len())
    }
}

/// The answer is that to the person's own call, and the server was told of them and got their credential.
fn check(result: &Value, name: &str, member: &str, tag: &str) -> Result<(), String> {
    if result["isError"] == true {
        assert!(result["content"][0]["text"].as_str().unwrap().contains(ISSUER), "unclear: {result}");
        return Err(UNCONNECTED.into());
    }
    let seen = &result["structuredContent"]["value"];
    let is_own_credential = seen["credential"].as_str().map(|it| it.contains(&format!("forge-{name}-")));
    assert!(
        seen["tag"] == tag && seen["meta"].to_string().contains(&format!("\"{name}\"")),
        "{name} got {result} for {tag}"
    );
    assert_eq!(is_own_credential, (member != "shared").then_some(true), "{name} got {result}");
    Ok(())
}

#[tokio::test]
async fn nothing_reaches_the_wrong_person_or_runs_twice_and_all_recovers_unaided() {
    let company = Company::start().await;
    let (gateway, members) = company.serve().await;
    let mut people = Vec::new();
    for name in PEOPLE {
        people.push(company.until_signed_in(name, &gateway.url).await);
    }
    let (start, time) = (Instant::now(), Duration::from_secs(size(CYCLE, 10 * CYCLE)));
    let work = itertools::iproduct!(PEOPLE, 0..MEMBERS.len())
        .map(|(name, member)| company.work(name, member, &gateway.url, start, time));
    let strikes = async {
        let (mut dice, mut all) = (fastrand::Rng::with_seed(size(1, fastrand::u64(..))), Vec::new());
        while start.elapsed() < time {
            sleep(Duration::from_secs(dice.u64(5..20))).await;
            all.push(format!("{:.0?}: {}", start.elapsed(), company.strike(&mut dice).await));
        }
        all
    };
    let mut states = BTreeSet::new();
    let updates = async {
        let mut turns = BTreeSet::new();
        while start.elapsed() < time {
            let turn = start.elapsed().as_secs() / 50;
            if turns.insert(turn) {
                members[turn as usize % MEMBERS.len()].patch(version(&turn.to_string())).await;
            }
            for status in join_all(members.iter().map(Server::status)).await {
                states.insert(status.condition("Ready")["reason"].as_str().unwrap().to_owned());
                states.extend((status.0["desiredReplicas"].as_u64() > Some(1)).then(|| "Scaled".into()));
            }
            sleep(Duration::from_millis(500)).await;
        }
    };
    let ((_, strikes, ()), ran) =
        company.witness.during(async { tokio::join!(join_all(work), strikes, updates) }).await;
    let (answered, failures, sign_ins) =
        (company.tally.answered.get(), company.tally.failures.borrow().clone(), company.sign_ins.get());
    println!(
        "{answered} answered, {} witnessed, {sign_ins} sign-ins. States: {states:?}. Killed: {strikes:?}. Failed: {failures:#.1?}",
        ran.len()
    );
    assert!(ran.len() > answered / 2, "the witness saw too few calls");
    assert_eq!(
        company.refused.take().iter().find(|tag| ran.contains(*tag)),
        None,
        "a call ran that was said not to"
    );
    company.tally.assert_clear();
    let expected = size(&[][..], &["Canary", "Scaled", "Sleeping", "Waking"]);
    assert!(expected.iter().all(|it| states.contains(*it)), "the servers were never in all of {expected:?}");

    // The tokens and the sessions from before it all still work, and so does an update.
    let (calm, kept) = (Instant::now(), connections());
    let everyone_calls = async || {
        let all = itertools::iproduct!(&people, MEMBERS)
            .map(|(person, member)| company.call(person, member, 0, &kept, &gateway.url));
        join_all(all).await.into_iter().collect::<Result<(), _>>()
    };
    eventually(everyone_calls).await;
    println!("Everyone was served again within {:.1?}", calm.elapsed());
    // A canary could wait for minutes, since it gets no caller who has a process already.
    join_all(
        members
            .iter()
            .map(|it| it.patch(json!({"env": version("last")["env"], "rollout": {"canary": null}}))),
    )
    .await;
    eventually(async || {
        everyone_calls().await?;
        for server in join_all(members.iter().chain([&gateway]).map(Server::object)).await {
            let (status, generation) =
                (crate::cluster::Status(server["status"].clone()), &server["metadata"]["generation"]);
            require(
                status.holds("Ready") && status.0["observedGeneration"] == *generation,
                status.message(),
            )?;
        }
        Ok(())
    })
    .await;
}
