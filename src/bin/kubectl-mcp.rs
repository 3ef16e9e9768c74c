//! The kubectl plugin.

fn main() -> std::process::ExitCode {
    mcp_operator::plugin_main()
}
