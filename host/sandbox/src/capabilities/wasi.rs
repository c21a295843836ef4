//! WASI 0.2: clocks, randomness and captured output. There is no environment, no input, no file and no socket.

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::{http::Http, output::Output};
use crate::guest::{Guest, HANDLES};

/// The most random bytes that a guest may ask for at once. Nothing can interrupt making them.
const RANDOM_BYTES: u64 = 1 << 20;

pub(crate) struct Wasi {
    context: WasiCtx,
    pub(super) table: ResourceTable,
    pub(super) http: Http,
    pub(crate) output: Output,
}

impl Guest {
    pub(super) fn wasi(&mut self) -> &mut Wasi {
        self.wasi.get_or_insert_with(|| {
            let output = Output::new(self.policy.limits.guest_output);
            let context = WasiCtx::builder()
                .stdout(output.stdout())
                .stderr(output.stderr())
                .allow_tcp(false)
                .allow_udp(false)
                .allow_ip_name_lookup(false)
                .max_random_size(RANDOM_BYTES)
                .build();
            let mut table = ResourceTable::new();
            table.set_max_capacity(HANDLES);
            Box::new(Wasi { context, table, http: Http::new(), output })
        })
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let Wasi { context, table, .. } = self.wasi();
        WasiCtxView { ctx: context, table }
    }
}
