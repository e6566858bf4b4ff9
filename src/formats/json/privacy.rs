//! What a snapshot's file leaves out.

use crate::model::text::mask_secrets;
use crate::model::{Process, Role, Snapshot};

/// Without the arguments and owners of processes that were not traced, which only the screen shows.
/// Secrets are masked here too, since the snapshot may have come from an earlier release's file.
pub fn fit_to_share(snapshot: &Snapshot) -> Snapshot {
    let mut shared = snapshot.clone();
    for process in &mut shared.processes {
        process.command = mask_secrets(&process.command);
    }
    for user in shared.sensors.iter_mut().flat_map(|sensors| &mut sensors.latest.users) {
        user.command = mask_secrets(&user.command);
        // A pid may have been used again since its traced process ended.
        let is_same = |process: &Process| {
            (process.pid, process.role) == (user.pid, Role::Traced)
                && (process.is_running() || process.command == user.command)
        };
        if !shared.processes.iter().any(is_same) {
            user.user = None;
            user.command.truncate(if user.is_cltop_worker() { 2 } else { 0 });
        }
    }
    if let Some(output) = &mut shared.output {
        for line in output.lines.iter_mut().chain([&mut output.unfinished_line]) {
            *line = mask_secrets([line.as_str()]).concat();
        }
    }
    shared
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{DeviceUser, Ending, ProgramOutput, Reading, Sensors};

    #[test]
    fn secrets_that_the_program_printed_are_masked() {
        let printed = |secret| ProgramOutput {
            earlier_lines: 3,
            lines: [
                format!("+ ./sim --password {secret} postgres://ann:{secret}@db/x"),
                "  it's \"done\" (3 of 4)\\".into(),
                "--- PASS: adds".into(),
            ]
            .into(),
            unfinished_line: format!("TOKEN={secret}"),
        };
        let snapshot = Snapshot { output: Some(printed("abc")), ..Snapshot::default() };
        assert_eq!(fit_to_share(&snapshot).output, Some(printed("***")));
    }

    #[test]
    fn only_traced_processes_keep_their_arguments_and_owner() {
        let words = |line: &str| Vec::from_iter(line.split(' ').map(String::from));
        let user = |(pid, line)| DeviceUser {
            pid,
            command: words(line),
            user: Some("ann".into()),
            ..DeviceUser::default()
        };
        let process = |(pid, line, ending)| Process {
            pid,
            command: words(line),
            ending,
            ..Process::default()
        };
        let users =
            [(1, "sim --token a"), (2, "other b"), (3, "later c"), (4, "cltop worker /tmp/d")];
        let latest = Reading { users: users.map(user).into(), ..Reading::default() };
        let shared = fit_to_share(&Snapshot {
            sensors: vec![Sensors { latest, ..Sensors::default() }],
            processes: [(1, "sim --token a", None), (3, "sim", Some(Ending::Vanished))]
                .map(process)
                .into(),
            ..Snapshot::default()
        });
        let users = shared.sensors[0].latest.users.iter();
        let kept = Vec::from_iter(users.map(|user| (user.command.join(" "), user.user.is_some())));
        let expected =
            [("sim --token ***", true), ("", false), ("", false), ("cltop worker", false)];
        assert_eq!(kept, expected.map(|(line, has_owner)| (line.to_owned(), has_owner)));
        assert_eq!(shared.processes[0].command, words("sim --token ***"));
    }
}
