// Checks the objects on standard input against the Prometheus Operator's schemas.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { PodMonitor } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/PodMonitor";
import { PrometheusRule } from "@kubernetes-models/prometheus-operator/monitoring.coreos.com/v1/PrometheusRule";

const objects = await json(process.stdin);
const validate = () => objects.forEach((it) => new { PodMonitor, PrometheusRule }[it.kind](it).validate());
validate();
// The schema does look as deep as the monitor goes.
objects[0].spec.podMetricsEndpoints[0].interval = "often";
assert.throws(validate);
