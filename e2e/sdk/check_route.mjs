// Checks the HTTPRoute on standard input against the Gateway API's schema.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { HTTPRoute } from "@kubernetes-models/gateway-api/gateway.networking.k8s.io/v1/HTTPRoute";

const { spec } = await json(process.stdin);
const validate = () => new HTTPRoute({ metadata: { name: "route" }, spec }).validate();
validate();
// The schema does look as deep as the route goes.
spec.rules[0].timeouts.request = "never";
assert.throws(validate);
