// Saves a picture of every screen, after a while under load: `node tests/screenshots.js FOLDER [SECONDS]`.

import { setTimeout as sleep } from "node:timers/promises";
import { fill, launch, screens, serve, signIn } from "./support.js";

const [folder, seconds = 60] = process.argv.slice(2);
const [server, browser] = await Promise.all([serve(), launch()]);
try {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; ) {
    const sku = Math.random() < 0.01 ? "paper" : "pen";
    await server.ask("POST /processes/quote/instances", { sku, count: 3 });
    await sleep(12 + 8 * Math.sin(Date.now() / 9000));
  }
  await fill(server);
  const looks = {
    light: {},
    dark: { colorScheme: "dark" },
    phone: { viewport: { width: 390, height: 844 }, isMobile: true },
  };
  for (const [look, options] of Object.entries(looks)) {
    const page = await signIn(browser, server.url, undefined, options);
    const save = async (name) => {
      await sleep(350);
      await page.screenshot({ path: `${folder}/${name}-${look}.png` });
    };
    for (const [name, fragment, text] of await screens(server)) {
      await page.visit(fragment, text).catch((error) => console.error(name, error.message));
      await save(name);
    }
    await page.visit("/instances/payout-12", "Repair…");
    await page.press("Repair…");
    await save("repair-dialog");
    await page.press("Go back");
    await page.press("Sign out");
    await save("sign-in");
    for (const mishap of page.mishaps) console.error(mishap);
  }
} finally {
  await Promise.all([server.end(), browser.close()]);
}
