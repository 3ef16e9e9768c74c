//! The controller.

fn main() -> std::process::ExitCode {
    mcp_operator::operator_main()
}
