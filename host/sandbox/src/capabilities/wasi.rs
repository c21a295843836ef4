//! WASI 0.2: clocks, randomness, captured output and granted directories. There is no environment, input or socket.

use sprag_types::Fault;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::{
    files::Unsynced,
    http::{Http, Sender},
    output::Output,
};
use crate::guest::{Guest, HANDLES};

/// The most random bytes that a guest may ask for at once. Nothing can interrupt making them.
const RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct Wasi {
    context: WasiCtx,
    pub(super) table: ResourceTable,
    pub(super) http: Http,
    pub(super) unsynced: Unsynced,
    pub(crate) output: Output,
}

impl Guest {
    pub(super) fn wasi(&mut self) -> &mut Wasi {
        let wasi = self.wasi.take().unwrap_or_else(|| self.new_wasi(WasiCtx::builder()));
        self.wasi.insert(wasi)
    }

    fn new_wasi(&self, mut builder: WasiCtxBuilder) -> Box<Wasi> {
        let output = Output::new(self.policy.limits.guest_output);
        let context = builder
            .stdout(output.stdout())
            .stderr(output.stderr())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .max_random_size(RANDOM_BYTES)
            .build();
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES);
        Box::new(Wasi { context, table, http: Http::new(Sender::of(self)), unsynced: Unsynced::default(), output })
    }

    /// Opens the directories that it is granted, if there are any.
    pub(crate) fn open_dirs(&mut self) -> Result<(), Fault> {
        let (who, dirs) = (&self.policy.who, &self.policy.grants().dirs);
        if dirs.is_empty() {
            return Ok(());
        }
        let mut builder = WasiCtx::builder();
        for (name, dir) in dirs {
            // If this fails, opening it says why.
            drop(dir.write.then(|| std::fs::create_dir_all(&dir.path)));
            let perms = if dir.write { FsPerms::ReadWrite } else { FsPerms::ReadOnly };
            let missing = |error| Fault::denied(format!("the directory `{name}` of {who} cannot be opened: {error}"));
            builder.preopened_dir(&dir.path, name, perms).map_err(missing)?;
        }
        self.wasi = Some(self.new_wasi(builder));
        Ok(())
    }

    /// Forgets the last call of a session.
    pub(crate) fn renew_wasi(&mut self) {
        let sender = Sender::of(self);
        let Some(wasi) = &mut self.wasi else { return };
        wasi.http.sender = sender;
        wasi.output.clear();
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { context, table, .. } = self.wasi();
        WasiCtxView { ctx: context, table }
    }
}
