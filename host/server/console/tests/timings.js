// Times each screen, from a reload until it has its data, on a large store: `node tests/timings.js [INSTANCES]`.

import { fill, launch, screens, serve, signIn } from "./support.js";

const many = Number(process.argv[2] ?? 1_000_000);
const [server, browser] = await Promise.all([serve(), launch()]);
try {
  for (let made = 0; made < many; made += 4000) {
    await server.start("crowd", `crowd-${made}`, Array(2000).fill(0), "1m");
    while ((await server.ask("GET /counts?limit=100")).statuses.running > 99)
      await new Promise((wake) => setTimeout(wake, 20));
  }
  await server.start("stocktake", "long", { shelves: 50_000, ms: 0 }, "10m");
  await fill(server);
  const page = await signIn(browser, server.url);
  for (const [name, fragment, text] of [
    ...(await screens(server)),
    ["process-crowded", "/processes/linger", "100,000+"],
    ["instances-filtered", "/instances?process=linger&status=waiting", "Next page"],
    ["instance-long", "/instances/long", "50,000 ×"],
    ["instance-long-start", "/instances/long?from=00", "iteration 99"],
  ]) {
    await page.goto("about:blank");
    const began = performance.now();
    await page.visit(fragment, text);
    console.log(JSON.stringify({ screen: name, ms: Math.round(performance.now() - began) }));
  }
} finally {
  await Promise.all([server.end(), browser.close()]);
}
