//! The data plane in every pod.

fn main() -> std::process::ExitCode {
    mcp_operator::adapter_main()
}
