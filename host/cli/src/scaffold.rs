//! `sprag new`. The project gets a copy of its language's SDK, so it needs nothing of ours from a registry.

use std::{fs, io, path::PathBuf};

use clap::{Args, ValueEnum};

use crate::{
    exit::{Exit, Failure, Result},
    print,
    schemas::Kind,
};

#[derive(Args)]
pub struct New {
    /// Its folder, which must be new or empty
    #[arg(id = "folder", value_name = "DIR")]
    dir: PathBuf,
    /// The language of its plugin
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    lang: Language,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Language {
    #[default]
    Rust,
    #[value(alias = "py")]
    Python,
    /// TypeScript or JavaScript
    #[value(aliases = ["ts", "javascript", "typescript"])]
    Js,
    C,
}

/// A folder of the new project, with the path and text of each file.
type Folder = (&'static str, &'static [(&'static str, &'static str)]);

// A crate is packaged without what lies outside it, and without any folder that has a `Cargo.toml`. So `sdk` holds links
// to the SDKs, and a manifest's name ends in `.in`.
macro_rules! copy {
    ($from:literal to $to:literal: $($file:literal)*) => {
        ($to, &[$(($file, include_str!(concat!("../", $from, "/", $file)))),*])
    };
}

const PROJECT: Folder = copy!("template" to "": "README.md" "processes/hello.yaml" "sprag.toml" "tests/hello.yaml");
const WIT: Folder = copy!("sdk/wit" to "sdk/wit": "activity.wit" "http.wit");
const LICENCES: Folder = copy!("." to "sdk": "LICENSE-APACHE" "LICENSE-MIT");

impl Language {
    /// The source of the plugin, and the folders that are particular to the language.
    fn files(self) -> (&'static str, [Folder; 3]) {
        match self {
            Self::Rust => (
                "plugin",
                [
                    copy!("template/rust" to "plugin": "Cargo.toml.in" "src/lib.rs"),
                    copy!("sdk/rust" to "sdk": "Cargo.toml.in" "build.sh" "finite/Cargo.toml.in" "finite/src/lib.rs"
                    "macros/Cargo.toml.in" "macros/src/lib.rs" "src/context.rs" "src/fault.rs" "src/host/component.rs"
                    "src/host/native.rs" "src/http.rs" "src/internal.rs" "src/json.rs" "src/lib.rs" "src/state.rs"
                    "src/testing.rs" "src/variables.rs"),
                    WIT,
                ],
            ),
            Self::Python => (
                "plugin/plugin.py",
                [
                    copy!("template/python" to "plugin": "plugin.py"),
                    copy!("sdk/python" to "sdk": "README.md" "build.sh" "pyproject.toml" "sprag_build.py"
                    "sprag/__init__.py" "sprag/_exports.py" "sprag/_host.py" "sprag/_plugin.py" "sprag/_system.py"
                    "sprag/_values.py" "sprag/context.py" "sprag/fault.py" "sprag/http.py" "sprag/py.typed"
                    "sprag/state.py" "sprag/variables.py"),
                    ("sdk/sprag/wit", WIT.1),
                ],
            ),
            Self::Js => (
                "plugin/plugin.ts",
                [
                    copy!("template/js" to "plugin": "plugin.ts" "tsconfig.json"),
                    copy!("sdk/js" to "sdk": "build.sh" "package-lock.json" "package.json" "src/conform.ts"
                    "src/exports.ts" "src/host.d.ts" "src/index.ts" "src/values.js" "tool/build.js" "tool/manifest.js"),
                    WIT,
                ],
            ),
            Self::C => (
                "plugin/plugin.c",
                [
                    copy!("template/c" to "plugin": "compile_flags.txt" "plugin.c"),
                    copy!("sdk/c" to "sdk": "build.sh" "include/sprag.h" "src/exports.c" "src/host.c" "src/internal.h"
                    "src/memory.c" "src/read.c" "src/write.c" "wit/world.wit"),
                    ("sdk/wit/deps/activity", WIT.1),
                ],
            ),
        }
    }
}

impl New {
    pub fn run(self) -> Result<Exit> {
        let dir = self.dir.display();
        // A repository that has just been made is no loss.
        if fs::read_dir(&self.dir).is_ok_and(|entries| entries.flatten().any(|entry| entry.file_name() != ".git")) {
            return Err(Failure::refused(format!("{dir} is not empty, and `new` replaces nothing")));
        }
        self.write().map_err(|error| Failure::failed(format!("cannot make the project in {dir}: {error}")))?;
        let folder = print::word(&dir.to_string());
        print::note(format_args!("Made {dir}. Next:\n\n  cd {folder}\n  sprag build\n  sprag test\n  sprag run hello"));
        Ok(Exit::Done)
    }

    fn write(&self) -> io::Result<()> {
        let write = |path: PathBuf, text: &str| {
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))
        };
        let (source, folders) = self.lang.files();
        for (file, text) in PROJECT.1 {
            write(self.dir.join(file), &text.replace("SOURCE", source))?;
        }
        for (folder, (file, text)) in
            folders.iter().chain([&LICENCES]).flat_map(|(folder, files)| files.iter().map(move |it| (folder, it)))
        {
            write(self.dir.join(folder).join(file.trim_end_matches(".in")), text)?;
        }
        for (name, kind) in [("process", Kind::Process), ("config", Kind::Config), ("test", Kind::Test)] {
            write(self.dir.join(format!("schemas/{name}.json")), &kind.text())?;
        }
        // A shell cannot run a script whose lines Git has given other endings.
        write(self.dir.join(".gitattributes"), "*.sh text eol=lf\n")?;
        write(self.dir.join(".gitignore"), "*.key\n*.wasm\n.venv/\n__pycache__/\nnode_modules/\ntarget/\n")
    }
}
