// Light or dark: the system's, until the user chooses.

const KEY = "sprag-theme";

export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(KEY) ?? "";
}

export function switchTheme(): void {
  const usual = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const other = (localStorage.getItem(KEY) ?? usual) === "dark" ? "light" : "dark";
  if (other === usual) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, other);
  applyTheme();
}
