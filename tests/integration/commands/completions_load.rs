//! Bash loads the completions, and offers commands and flags with them.

use std::process::Command;

use crate::support::*;

scenario!(in_bash on embedded);

fn in_bash(rig: &mut Rig) {
    let script = run(&mut rig.command(&["completions", "bash"]), "").success();
    for (typed, offered) in
        [("camp", "campaign"), ("campaign fi", "fire"), ("serve --ro", "--roles")]
    {
        let press_tab = format!(
            "COMP_WORDS=(bellwire {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
             [[ $(complete -p bellwire) =~ -F\\ ([^ ]+) ]]
             ${{BASH_REMATCH[1]}} bellwire ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}
             echo -n \"${{COMPREPLY[*]}}\""
        );
        assert_eq!(
            run(&mut Command::new("bash"), &(script.clone() + &press_tab)).success(),
            offered
        );
    }
}
