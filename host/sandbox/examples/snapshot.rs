//! Runs a component's `initialize`, and writes a component that starts as that left it: `snapshot IN OUT`.
//!
//! `snippet/build.sh` uses it, so that no snippet waits for the JavaScript engine to set itself up.

use wasmtime::{
    Engine, Result, Store,
    component::{Component, Instance, Lift, Linker, ResourceTable},
};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wizer::{ComponentInstanceState, Wizer};

#[tokio::main]
async fn main() -> Result<()> {
    let [_, input, output] = &std::env::args().collect::<Vec<_>>()[..] else { wasmtime::bail!("usage: IN OUT") };
    let (wasm, engine, mut wizer) = (std::fs::read(input)?, Engine::default(), Wizer::new());
    // Without the function, its export would refer to nothing.
    let (context, instrumented) = wizer.keep_init_func(true).instrument_component(&wasm)?;
    let (component, mut linker) = (Component::new(&engine, instrumented)?, Linker::new(&engine));
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    for (interface, functions) in [("context", &["log"][..]), ("variables", &["names", "get", "set"])] {
        let mut interface = linker.instance(&format!("sprag:activity/{interface}@1.0.0"))?;
        functions
            .iter()
            .try_for_each(|name| interface.func_new(name, |_, _, _, _| wasmtime::bail!("no step is running")))?;
    }
    let mut store = Store::new(&engine, Host(WasiCtx::builder().inherit_stderr().build(), ResourceTable::new()));
    let instance = linker.instantiate_async(&mut store, &component).await?;
    instance.get_typed_func::<(), ()>(&mut store, "initialize")?.call_async(&mut store, ()).await?;
    Ok(std::fs::write(output, wizer.snapshot_component(&context, &mut Initialized(store, instance)).await?)?)
}

struct Host(WasiCtx, ResourceTable);

impl WasiView for Host {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

struct Initialized(Store<Host>, Instance);

impl Initialized {
    #[expect(clippy::expect_used, reason = "Wizer has added the functions that it asks for, and takes no error")]
    async fn read<T: Lift + 'static>(&mut self, interface: &str, function: &str) -> T {
        let Self(store, instance) = self;
        let interface = instance.get_export_index(&mut *store, None, interface);
        let function = instance.get_export_index(&mut *store, interface.as_ref(), function).expect("it is exported");
        let function = instance.get_typed_func::<(), (T,)>(&mut *store, function).expect("it has that type");
        function.call_async(store, ()).await.expect("it only reads").0
    }
}

impl ComponentInstanceState for Initialized {
    async fn call_func_ret_list_u8(&mut self, interface: &str, function: &str, contents: impl FnOnce(&[u8]) + Send) {
        contents(&self.read::<Vec<u8>>(interface, function).await);
    }

    async fn call_func_ret_s32(&mut self, interface: &str, function: &str) -> i32 {
        self.read(interface, function).await
    }

    async fn call_func_ret_s64(&mut self, interface: &str, function: &str) -> i64 {
        self.read(interface, function).await
    }

    async fn call_func_ret_f32(&mut self, interface: &str, function: &str) -> u32 {
        self.read::<f32>(interface, function).await.to_bits()
    }

    async fn call_func_ret_f64(&mut self, interface: &str, function: &str) -> u64 {
        self.read::<f64>(interface, function).await.to_bits()
    }
}
