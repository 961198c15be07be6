//! Input that would cost without bound is refused.

use crate::{gzip, node, read};

#[test]
fn an_alias_bomb_is_refused() {
    let levels: String = (1..30).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9))).collect();
    let found = read(format!("l0: &l0 boom\n{levels}---\n{}", node("a")));
    found.assert(&["Node a"], &["E f:6: aliases expand past the limit"]);
}

#[test]
fn endless_nesting_is_refused() {
    for nested in ["[".repeat(100_000), "{\"a\":".repeat(100_000), "- ".repeat(100_000), "{a: ".repeat(100_000)] {
        read(format!("{nested}\n---\n{}", node("a"))).assert(&["Node a"], &["E f:1: nested more than 128 levels"]);
    }
    read(format!("{}x: {}{}", node("a"), "[".repeat(100), "]".repeat(100))).assert(&["Node a"], &[]);
}

#[test]
fn an_endless_line_or_object_is_refused() {
    let endless = "x".repeat(65 << 20);
    read(format!("a: {endless}")).assert(&[], &["E f:1: one line is longer than the limit of 64 MiB"]);
    read(format!("{{\"a\": \"{endless}")).assert(&[], &["E f:1: one object is larger than the limit of 64 MiB"]);
    let lines = format!("  {}\n", &endless[..1 << 20]).repeat(65);
    read(format!("a: |\n{lines}")).assert(&[], &["E f:66: the YAML from line 1 on is larger than the limit"]);
}

#[test]
fn a_gzip_bomb_is_refused() {
    let found = read(gzip(format!("#{}\n", "x".repeat(1 << 20))).repeat(10_000));
    found.assert(&[], &["E f:64: the gzip data grows past the limit"]);
}

#[test]
fn diagnostics_are_capped_and_counted() {
    let found = read("a: b: c\n---\n".repeat(250));
    assert_eq!(found.problems.len(), 101);
    assert_eq!(found.problems[100], "E f: further errors are not shown: 150");
}

#[test]
fn small_documents_cannot_each_grow_a_thousandfold() {
    let levels: String = (1..5).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9))).collect();
    let found = read(format!("l0: &l0 boom\n{levels}---\n{}", node("a")));
    found.assert(&["Node a"], &["E f:5: aliases expand past the limit"]);
}

#[test]
fn an_object_that_no_server_would_take_is_refused() {
    let found = read(format!("{}x: {}\n---\n{}", node("a"), "x".repeat(5 << 20), node("b")));
    found.assert(&["Node b"], &["E f:1: Node a is larger than the limit of 4 MiB"]);
}

#[test]
fn only_so_many_items_wait_for_their_kind() {
    let found = read(format!(r#"{{"items": [{}{{}}], "kind": "ThingList"}}"#, "{},".repeat(200_010)));
    assert!(found.problems[0].starts_with("E f:1: items without a kind exceed the limit"), "{}", found.problems[0]);
    assert_eq!(found.problems.iter().filter(|problem| problem.contains("exceed the limit")).count(), 1);
}
