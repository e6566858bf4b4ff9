//! `cltop serve`, against the real Prometheus on loopback.

use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::Value;

use crate::sim;
use crate::support::{
    Run, Running, Sandbox, Signal, assert_contains, children_of, repository, wait_for,
};

fn tool(name: &str) -> PathBuf {
    repository("target/test-tools/prometheus/usr/bin").join(name)
}

/// The address that follows `marker` in a server's log.
fn address_of(server: &Running, marker: &str) -> String {
    wait_for("the server's address", || {
        let log = server.stderr();
        let (_, rest) = log.split_once(&format!("{marker}127.0.0.1:"))?;
        let (port, _) = rest.split_once(|c: char| !c.is_ascii_digit())?;
        Some(format!("127.0.0.1:{port}"))
    })
}

fn serve(sandbox: &Sandbox, flags: &[&str]) -> (Running, String) {
    let server = sandbox.cltop(&["serve", "--listen", "127.0.0.1:0"]).args(flags).start();
    let address = address_of(&server, "serving http://");
    (server, address)
}

fn get(sandbox: &Sandbox, address: &str, path: &str) -> String {
    let url = format!("http://{address}{path}");
    sandbox.command("curl").args(["--silent", "--noproxy", "*", &url]).run().success().stdout
}

fn page_with(sandbox: &Sandbox, address: &str, part: &str) -> String {
    wait_for(part, || Some(get(sandbox, address, "/metrics")).filter(|page| page.contains(part)))
}

#[track_caller]
fn assert_lints_clean(sandbox: &Sandbox, page: &str) {
    let page = std::fs::File::open(sandbox.write("metrics.txt", page)).unwrap();
    let lint = sandbox.command(tool("promtool")).args(["check", "metrics"]).stdin(page).run();
    assert_eq!(lint.success().stderr, "");
}

#[test]
fn prometheus_scrapes_the_launch_count_of_a_program_with_an_odd_name() {
    let sandbox = Sandbox::new();
    let (server, address) = serve(&sandbox, &[]);
    let config = format!(
        "scrape_configs: [{{job_name: cltop, scrape_interval: 1s, \
         static_configs: [{{targets: ['{address}']}}]}}]"
    );
    sandbox.write("prometheus.yml", config);
    let prometheus = (sandbox.command(tool("prometheus")))
        .args(["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"])
        .arg("--web.listen-address=127.0.0.1:0")
        .start();
    let program = sandbox.path("a\"b\\c\nd");
    std::fs::copy(sim(), &program).unwrap();
    let mut run = sandbox.cltop(&["run", "--"]).arg(program).args(["123", "1", "go"]).start();

    let api = address_of(&prometheus, "msg=\"Listening on\" address=");
    let query = "/api/v1/query?query=cltop_kernel_launches_total%7Bkernel=%22forces%22%7D";
    let labels = wait_for("the launch count", || {
        let answer: Value = serde_json::from_str(&get(&sandbox, &api, query)).ok()?;
        let series = &answer["data"]["result"][0];
        (series["value"][1] == "123").then(|| series["metric"].clone())
    });
    assert_eq!((&labels["program"], &labels["device"]), (&"a\"b\\c d".into(), &"0:0".into()));
    let page = page_with(&sandbox, &address, "cltop_device_load_ratio{");
    assert_contains(&page, "cltop_requested_bytes{");
    assert_lints_clean(&sandbox, &page);
    assert!(!page.contains("cltop_benchmark") && children_of(server.pid()).is_empty());

    sandbox.write("go", "");
    run.finish().success();
    let page = wait_for("the program's gauges to go", || {
        Some(get(&sandbox, &address, "/metrics")).filter(|page| !page.contains("requested_bytes"))
    });
    assert_contains(&page, "} 123\n");
}

#[test]
fn a_program_that_is_over_in_a_moment_is_counted() {
    let sandbox = Sandbox::new();
    let (_server, address) = serve(&sandbox, &[]);
    for _ in 0..3 {
        sandbox.run(&["run", "--", &sim(), "7", "1"]).success();
    }
    page_with(&sandbox, &address, "kernel=\"forces\",program=\"sim\"} 21\n");
}

#[test]
fn a_watcher_that_is_suspended_while_the_run_ends_gets_its_final_counts() {
    let sandbox = Sandbox::new();
    let (server, address) = serve(&sandbox, &[]);
    // The steps make its snapshots larger than a socket holds.
    let script = format!("{0} 1 1 go; {0} 20000 1", sim());
    let mut run = sandbox.cltop(&["run", "--exact", "--", "sh", "-c", &script]).start();
    page_with(&sandbox, &address, "kernel=\"forces\",program=\"sim\"} 1\n");
    server.signal(Signal::SIGSTOP);
    sandbox.write("go", "");
    run.finish().success();
    server.signal(Signal::SIGCONT);
    page_with(&sandbox, &address, "kernel=\"forces\",program=\"sim\"} 20001\n");
}

#[test]
fn stuck_clients_do_not_stop_others() {
    let sandbox = Sandbox::new();
    let (_server, address) = serve(&sandbox, &[]);
    let stuck: Vec<_> = (0..400)
        .map(|_| {
            let mut client = TcpStream::connect(&address).unwrap();
            client.write_all(b"GET /metr").unwrap();
            client
        })
        .collect();
    assert_contains(&get(&sandbox, &address, "/metrics"), "cltop_device_info{");
    assert_contains(&get(&sandbox, &address, "/"), "/metrics");
    drop(stuck);
}

#[test]
fn an_address_in_use_is_named() {
    let sandbox = Sandbox::new();
    let (_server, address) = serve(&sandbox, &[]);
    let second = sandbox.run(&["serve", "--listen", &address]).exits_with(1);
    assert_contains(&second.stderr, &format!("cannot listen on {address}"));
}
