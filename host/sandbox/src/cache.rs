//! Compiled code, in memory and on disk, by the hash of the component.

use std::{
    collections::HashMap,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sha2::{Digest as _, Sha256};
use wasmtime::component::Component;

use crate::{Error, code::Code, error::one_line, lazy_table, runtime::Runtime};

type Digest = [u8; 32];

/// Locked while its component compiles, so that loads of the same bytes wait for one compilation.
type Loaded = Arc<Mutex<Weak<Code>>>;

pub(crate) struct Cache {
    runtime: Arc<Runtime>,
    loaded: Mutex<HashMap<Digest, Loaded>>,
    /// There only while something compiles. Idle threads would keep all the memory that compiling had needed.
    compilers: Mutex<Weak<ThreadPool>>,
    dir: Option<PathBuf>,
}

impl Cache {
    pub(crate) fn new(runtime: Arc<Runtime>, dir: Option<PathBuf>) -> Self {
        Self { runtime, loaded: Mutex::default(), compilers: Mutex::default(), dir }
    }

    /// Blocks, for seconds if the component is large and new.
    pub(crate) fn get_or_compile(&self, wasm: &[u8]) -> Result<Arc<Code>, Error> {
        let digest = Sha256::digest(wasm).into();
        let loaded = self.loaded(digest);
        let mut loaded = loaded.lock();
        if let Some(code) = loaded.upgrade() {
            return Ok(code);
        }
        let code = Arc::new(Code::link(self.runtime.clone(), &self.read_or_compile(digest, wasm)?)?);
        *loaded = Arc::downgrade(&code);
        Ok(code)
    }

    fn loaded(&self, digest: Digest) -> Loaded {
        let mut all = self.loaded.lock();
        all.retain(|_, loaded| Arc::strong_count(loaded) > 1 || loaded.lock().strong_count() > 0);
        all.entry(digest).or_default().clone()
    }

    fn compilers(&self) -> Result<Arc<ThreadPool>, Error> {
        let mut compilers = self.compilers.lock();
        let new = || ThreadPoolBuilder::new().thread_name(|_| "sprag-compile".into()).build().map(Arc::new);
        let pool = compilers.upgrade().map_or_else(new, Ok).map_err(|error| Error::Engine(error.to_string()))?;
        *compilers = Arc::downgrade(&pool);
        Ok(pool)
    }

    fn read_or_compile(&self, digest: Digest, wasm: &[u8]) -> Result<Component, Error> {
        let engine = &self.runtime.engine;
        let compile = || {
            let quicker = lazy_table::rewrite(wasm);
            self.compilers()?
                .install(|| Component::from_binary(engine, quicker.as_deref().unwrap_or(wasm)))
                .map_err(|error| Error::Invalid(one_line(&error)))
        };
        let Some(dir) = &self.dir else { return compile() };

        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        let entry = Entry { dir, name: format!("{}-{:016x}.code", hex::encode(digest), settings.finish()) };
        match entry.read(engine) {
            Ok(component) => return Ok(component),
            Err(error) => tracing::debug!("compiling {}, as the cache cannot supply it: {error:#}", entry.name),
        }
        let component = compile()?;
        if let Err(error) = entry.write(&component) {
            tracing::warn!("compiled code cannot be kept in {}, so starts will be slower: {error:#}", dir.display());
        }
        Ok(component)
    }
}

/// A file that holds a checksum and then native code. The checksum is against damage: only its owner can write it.
struct Entry<'a> {
    dir: &'a Path,
    name: String,
}

impl Entry<'_> {
    /// Covers the name too, so that one component's code is never taken for another's.
    fn checksum(&self, code: &[u8]) -> [u8; 4] {
        let mut checksum = crc32fast::Hasher::new_with_initial(crc32fast::hash(self.name.as_bytes()));
        checksum.update(code);
        checksum.finalize().to_be_bytes()
    }

    fn read(&self, engine: &wasmtime::Engine) -> wasmtime::Result<Component> {
        let mut file = File::open(self.dir.join(&self.name))?;
        wasmtime::ensure!(is_private(&file.metadata()?), "others have access to the file");
        // A copy, not a mapping: what was checked must be what runs, whatever happens to the file later.
        let (mut checksum, mut code) = ([0; 4], Vec::new());
        file.read_exact(&mut checksum)?;
        file.read_to_end(&mut code)?;
        wasmtime::ensure!(checksum == self.checksum(&code), "the file is damaged");
        // SAFETY: the bytes must be the unchanged output of `Component::serialize`. Only this user can have written
        // the file, and the checksum shows that it is whole.
        #[allow(unsafe_code)]
        unsafe {
            Component::deserialize(engine, code)
        }
    }

    /// There is no sync: a file that a power cut tears fails its checksum.
    fn write(&self, component: &Component) -> wasmtime::Result<()> {
        let code = component.serialize()?;
        sprag_types::create_private_dir(self.dir)?;
        let mut file = tempfile::NamedTempFile::new_in(self.dir)?;
        file.write_all(&self.checksum(&code))?;
        file.write_all(&code)?;
        file.persist(self.dir.join(&self.name))?;
        Ok(())
    }
}

/// Files that came with a checkout or a download are readable by others, so this keeps them out as well.
#[cfg(unix)]
fn is_private(file: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    file.is_file() && file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o077 == 0
}

#[cfg(not(unix))]
fn is_private(file: &fs::Metadata) -> bool {
    file.is_file()
}
