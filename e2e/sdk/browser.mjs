// Signs in with Chromium, by keyboard on the sign-in service's own pages: browser.mjs URL USER
// Prints the URL at which the client is answered. With $SCREENSHOTS it saves each page there, as on a desktop and on a phone.
import assert from "node:assert/strict";
import { chromium } from "playwright-core";

const [url, user] = process.argv.slice(2);
const signIn = new URL(url).origin;
const flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--no-proxy-server"];
const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: flags });
const page = await browser.newPage({ ignoreHTTPSErrors: true });
page.setDefaultTimeout(120_000);

let answer;
page.on("request", (request) => {
  if (new URL(request.url()).searchParams.get("iss") === signIn) answer = request.url();
  assert.ok(request.isNavigationRequest() || !page.url().startsWith(signIn) || request.url().startsWith(signIn), request.url());
});

async function look() {
  const name = (await page.title()).toLowerCase().replace(/\W+/g, "-").replace(/-$/, "");
  for (const [device, width, colorScheme] of [["desktop", 1000, "light"], ["phone", 340, "dark"]]) {
    await page.setViewportSize({ width, height: 640 });
    await page.emulateMedia({ colorScheme });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
    if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${device}.png`, fullPage: true });
  }
}

async function ownPage() {
  await look();
  for (let presses = 0; presses < 20; presses++) {
    await page.keyboard.press("Tab");
    if (await page.locator("input:focus").count()) await page.keyboard.type(`key-of-${user}`);
    if (await page.locator("button.main:focus").count()) return page.keyboard.press("Enter");
  }
  assert.fail(await page.innerText("main"));
}

// The provider's, or Gitea's.
async function otherPage() {
  for (const field of await page.locator("[name=login], [name=user_name]").all()) await field.fill(user);
  for (const field of await page.locator("[name=password]").all()) await field.fill("a-password");
  await page.locator(".login-submit, #authorize-app, form button.primary").first().click({ noWaitAfter: true });
}

await page.goto(url);
for (let steps = 0; !answer; steps++) {
  assert.ok(steps < 20, page.url());
  await Promise.all([page.waitForEvent("load"), page.url().startsWith(signIn) ? ownPage() : otherPage()]);
}
const account = await page.goto(`${signIn}/account`);
assert.match(await account.text(), /Remove/);
await look();
await page.goto(`${signIn}/authorize`);
await look();
await browser.close();
console.log(answer);
