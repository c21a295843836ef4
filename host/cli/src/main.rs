//! The `sprag` command.

fn main() {
    sprag_cli::main()
}
