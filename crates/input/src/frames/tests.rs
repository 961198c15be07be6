use super::*;

/// Each frame as `line apiVersion/kind`, and each fault, after checking that the size of the pushes does not matter.
fn split(text: &str) -> Vec<String> {
    let results = |size: usize| {
        let (mut splitter, mut found) = (Splitter::default(), Vec::new());
        text.as_bytes().chunks(size).for_each(|chunk| splitter.push(chunk, &mut |result| found.push(result)));
        splitter.finish(&mut |result| found.push(result));
        found
    };
    let whole = results(text.len());
    (1..20).for_each(|size| assert_eq!(results(size), whole, "in pushes of {size}"));
    let describe = |result: Result<Frame, Fault>| match result {
        Ok(frame) => format!("{} {}/{}", frame.line, frame.api_version, frame.kind),
        Err(fault) => format!("{} {:?}", fault.line, fault.cause),
    };
    whole.into_iter().map(describe).collect()
}

#[test]
fn items_of_a_typed_list_get_its_type_and_come_before_it() {
    let list = r#"{"kind":"PodList","apiVersion":"v1","items":[{"a":{"kind":"X","b":"\\\"}]\\"}},{"kind":"Node"}]}"#;
    assert_eq!(split(list), ["1 v1/Pod", "1 /Node", "1 v1/PodList"]);
}

#[test]
fn arrays_nested_lists_and_concatenated_documents_are_split() {
    let text = "[{\"items\":[\n{\"kind\":\"A\"}, null,\n{\"items\":[{\"kind\":\"B\"}]}]}]\n{\"kind\":\"C\"}{}";
    assert_eq!(split(text), ["2 /A", "2 /", "3 /B", "3 /", "1 /", "4 /C", "4 /"]);
}

#[test]
fn frames_lose_their_indentation_and_keep_their_lines() {
    let text = "{\n  \"items\": [\n    {\n      \"a\": {\n         \"b\": \"  c\"\n      }\n    }\n  ],\n  \"z\": 1\n}";
    let mut frames = Vec::new();
    Splitter::default().push(text.as_bytes(), &mut |frame| frames.push(frame.unwrap()));
    assert_eq!(frames[0].json, b"{\n\"a\": {\n\"b\": \"  c\"\n}\n}");
    assert_eq!((frames[0].line_at(10), frames[0].depth, frames[0].is_list()), (5, 1, false));
    assert_eq!(frames[1].json, b"{\n\"items\": [],\n\"z\": 1\n}");
    assert_eq!((frames[1].line_at(17), frames[1].depth, frames[1].is_list()), (9, 0, true));
}

#[test]
fn indentation_of_tabs_and_spaces_reads_the_same_in_pushes_of_any_size() {
    assert_eq!(split("{\"a\": {\n \t  \"b\": 1,\n\r  \"c\": 2}, \"kind\": \"A\"}"), ["1 /A"]);
}

#[test]
fn a_broken_item_costs_only_itself() {
    for (broken, fault) in
        [("\"a\": [}", "3 Unexpected('}')"), ("\"a\": \"open", "3 OpenString"), ("\"a\": {", "5 Unexpected('{')")]
    {
        let text = format!("{{\"items\": [\n  {{\n    {broken}\n  }},\n  {{\"kind\": \"B\"}}\n]}}");
        assert_eq!(split(&text), [fault, "5 /B", "1 /"]);
    }
}

#[test]
fn a_broken_line_costs_only_itself() {
    assert_eq!(split("{\"kind\":\"A\nwords\n{\"kind\":\"B\"}"), ["1 OpenString", "3 /B"]);
    assert_eq!(split("<html>\n{\"kind\":\"B\"}"), ["1 NotJson", "2 /B"]);
}

#[test]
fn a_stream_that_stops_early_is_a_fault() {
    assert_eq!(split("{\"items\":[\n{\"kind\":\"A\"},\n{\"ki"), ["2 /A", "3 Truncated(3)"]);
    assert_eq!(split("{\"items\":[\n{\"kind\":\"A\"}\n"), ["2 /A", "2 Truncated(1)"]);
}

#[test]
fn endless_nesting_is_refused_once() {
    assert_eq!(split(&"[".repeat(1000)), ["1 TooDeep"]);
    assert_eq!(split(&"{\"a\":".repeat(1000)), ["1 TooDeep"]);
}
