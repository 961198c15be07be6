//! Takes results in order: calls the visitor, and notices what only their sequence shows.

use std::mem;
use std::sync::Arc;

use everynode_model::{Kinds, Object, Snapshot};

use crate::bundle::Bundle;
use crate::diagnostic::Diagnostics;
use crate::frames::Frame;
use crate::objects::{self, Decoded, Decoder};
use crate::{Document, Outcome, Position, Severity, Visitor, dump_time, layout};

/// The most that may wait for a list to name its kind.
const MAX_HELD_BYTES: usize = 2 << 30;
/// Each costs far more than its text if that is short. Kubernetes allows 150,000 pods.
const MAX_HELD_ITEMS: usize = 200_000;
/// Two dumps of one cluster overlap in thousands of objects.
const MAX_REDEFINITIONS_SHOWN: usize = 5;

pub(crate) struct Collector<'a> {
    kinds: Kinds,
    default_namespace: &'a str,
    visitor: Visitor<'a>,
    outcome: Outcome,
    diagnostics: Diagnostics,
    file: Arc<str>,
    path: PathState,
    held: Held,
    redefinitions: usize,
    first_unshown_redefinition: Option<Position>,
}

/// What one path of the command line has given so far.
#[derive(Default)]
struct PathState {
    is_folder: bool,
    is_archive: bool,
    errors_before: usize,
    has_kubernetes: bool,
    first_foreign_line: Option<usize>,
    bundle: Bundle,
    snapshot: SnapshotEnd,
}

/// Whether the current file is a snapshot of the form in which only the record shows that it is whole.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum SnapshotEnd {
    #[default]
    NotAwaited,
    /// The file starts like one.
    Possible,
    /// It also has a template that a snapshot has marked.
    Awaited,
}

/// Items without a kind, and all that came after them. Sorted keys put a list's `kind` after its `items`.
#[derive(Default)]
struct Held {
    results: Vec<Vec<Decoded>>,
    /// The depth of each item that still waits, and its index in `results`.
    waiting: Vec<(usize, usize)>,
    bytes: usize,
    /// The limit has been reported for this list.
    is_refusing: bool,
}

impl<'a> Collector<'a> {
    pub(crate) fn new(kinds: Kinds, default_namespace: &'a str, visitor: Visitor<'a>) -> Self {
        Self {
            kinds,
            default_namespace,
            visitor,
            outcome: Outcome::default(),
            diagnostics: Diagnostics::default(),
            file: "".into(),
            path: PathState::default(),
            held: Held::default(),
            redefinitions: 0,
            first_unshown_redefinition: None,
        }
    }

    pub(crate) fn objects(&self) -> usize {
        self.outcome.objects
    }

    pub(crate) fn take(&mut self, decoded: Decoded) {
        match &decoded {
            Decoded::Kindless(frame)
                if self.held.bytes > MAX_HELD_BYTES || self.held.waiting.len() >= MAX_HELD_ITEMS =>
            {
                if mem::replace(&mut self.held.is_refusing, true) {
                    return;
                }
                let limit = format!("{MAX_HELD_ITEMS} items or {} GiB", MAX_HELD_BYTES >> 30);
                let message = format!("items without a kind exceed the limit of {limit}; put kind before items");
                return self.diagnostics.push(Severity::Error, &self.file, Some(frame.line), &message);
            }
            Decoded::Kindless(frame) => {
                self.held.waiting.push((frame.depth, self.held.results.len()));
                self.held.bytes += frame.json.capacity() + size_of::<Decoded>();
            }
            Decoded::ListEnd(list) => self.settle(list.depth, Some(list)),
            Decoded::ListsLost { depth } => self.settle(*depth, None),
            _ => {}
        }
        if self.held.waiting.is_empty() {
            let held = mem::take(&mut self.held).results;
            held.into_iter().flatten().chain([decoded]).for_each(|decoded| self.deliver(decoded));
        } else {
            self.held.results.push(vec![decoded]);
        }
    }

    /// Decodes the items that waited for this list. Those of a list that broke go with its error.
    fn settle(&mut self, depth: usize, list: Option<&Frame>) {
        while let Some((_, index)) = self.held.waiting.pop_if(|(item_depth, _)| *item_depth > depth) {
            let mut decoder = Decoder::new(self.kinds, self.default_namespace);
            decoder.may_be_edited = self.held.bytes < 1 << 20;
            if let (Some(Decoded::Kindless(mut frame)), Some(list)) = (self.held.results[index].pop(), list) {
                frame.inherit(&list.api_version, &list.kind);
                decoder.item(frame, &list.kind);
            }
            self.held.results[index] = decoder.results;
        }
    }

    fn deliver(&mut self, decoded: Decoded) {
        match decoded {
            Decoded::PathStart { name, is_folder } => {
                self.path = PathState { is_folder, errors_before: self.diagnostics.errors(), ..PathState::default() };
                self.file = name;
            }
            Decoded::PathEnd { name } => self.end_path(&name),
            Decoded::File(name) => self.start_file(name),
            Decoded::ObjectsSeen => self.path.has_kubernetes = true,
            Decoded::ArchiveStart => self.path.is_archive = true,
            Decoded::ArchiveEnd(name) => {
                self.end_file();
                self.path.bundle.end_files();
                self.file = name;
            }
            Decoded::Logs => _ = self.outcome.logs.marked.insert(self.file.clone()),
            Decoded::KindFirstList => self.path.snapshot = SnapshotEnd::Possible,
            Decoded::Piped(text) => _ = self.outcome.quotes.piped.entry(self.file.clone()).or_insert(text),
            Decoded::Object(object, frame) => self.object(object, &frame),
            Decoded::UnknownKind(frame) => {
                if frame.kind == "Lease" {
                    dump_time::note(&mut self.outcome.time, None, &frame.json);
                }
                self.show(&frame);
                self.outcome.skipped += 1;
                self.path.has_kubernetes = true;
            }
            Decoded::Undecoded(frame, error, problem) => {
                match (self.visitor.undecoded)(&document(&self.file, &frame), &error) {
                    true => self.path.has_kubernetes = true,
                    false => self.deliver(*problem),
                }
            }
            Decoded::ListEnd(list) => self.path.has_kubernetes |= !list.kind.is_empty(),
            Decoded::Foreign { line } => _ = self.path.first_foreign_line.get_or_insert(line),
            Decoded::Problem { severity, line, message } => self.report(severity, line, &message),
            Decoded::Kindless(_) | Decoded::ListsLost { .. } => {}
        }
    }

    fn report(&mut self, severity: Severity, line: Option<usize>, message: &str) {
        self.path.bundle.report(&mut self.diagnostics, severity, (&self.file, line), message);
    }

    fn start_file(&mut self, name: Arc<str>) {
        self.end_file();
        self.path.bundle.start_file(&name);
        if let Some(kind) = layout::unlisted_kind(&name) {
            let message = format!("the bundle's collector could not list all {kind}, so the report may lack some");
            self.diagnostics.push(Severity::Warning, &name, None, &message);
        }
        self.file = name;
    }

    fn end_file(&mut self) {
        if mem::take(&mut self.path.snapshot) == SnapshotEnd::Awaited {
            self.report(Severity::Error, None, "the snapshot is truncated: it lacks the record that ends it");
        }
    }

    fn follow_snapshot(&mut self, object: &Object, frame: &Frame) {
        if let Object::Snapshot(record) = object {
            // The time is the record's last field.
            self.path.snapshot = record.taken_at.map_or(self.path.snapshot, |_| SnapshotEnd::NotAwaited);
            if record.errors > 0 {
                let message = "this snapshot is not whole: some of its input could not be read when it was taken";
                self.report(Severity::Error, Some(frame.line), message);
            }
        } else if self.path.snapshot == SnapshotEnd::Possible
            && memchr::memmem::find(&frame.json, Snapshot::TEMPLATE_ANNOTATION.as_bytes()).is_some()
        {
            self.path.snapshot = SnapshotEnd::Awaited;
        }
    }

    fn object(&mut self, object: Object, frame: &Frame) {
        let is_stored = !objects::is_manifest(&object);
        self.path.bundle.note_object(is_stored);
        self.follow_snapshot(&object, frame);
        dump_time::note(&mut self.outcome.time, Some(&object), &frame.json);
        self.path.has_kubernetes = true;
        self.outcome.objects += 1;
        if let Some(earlier) = self.outcome.positions.record(&object, frame, &self.file)
            && !(is_stored && self.path.bundle.repeats_objects())
        {
            self.redefinitions += 1;
            if self.redefinitions <= MAX_REDEFINITIONS_SHOWN {
                let message = format!("{} is defined twice; this replaces {earlier}", objects::title(frame));
                self.report(Severity::Warning, Some(frame.line), &message);
            } else {
                self.first_unshown_redefinition.get_or_insert(Position { file: self.file.clone(), line: frame.line });
            }
        }
        let raw = objects::raw(object.kind(), frame);
        (self.visitor.object)(object, &raw);
        self.show(frame);
    }

    fn show(&mut self, frame: &Frame) {
        (self.visitor.document)(&document(&self.file, frame));
    }

    fn end_path(&mut self, name: &Arc<str>) {
        self.end_file();
        let PathState { is_folder, is_archive, errors_before, has_kubernetes, first_foreign_line, bundle, .. } =
            mem::take(&mut self.path);
        bundle.finish(&mut self.diagnostics);
        let (severity, line, message) = match (has_kubernetes, is_folder || is_archive, first_foreign_line) {
            (true, false, Some(_)) => {
                (Severity::Warning, first_foreign_line, "skipped a document that is not a Kubernetes object")
            }
            (true, ..) => return,
            _ if self.diagnostics.errors() > errors_before => return,
            _ if is_archive => {
                (Severity::Error, None, "no Kubernetes objects in this archive's .yaml, .yml or .json files")
            }
            (_, true, _) => {
                (Severity::Error, None, "no Kubernetes objects in this folder's .yaml, .yml or .json files")
            }
            (_, _, Some(_)) => (
                Severity::Error,
                first_foreign_line,
                "no Kubernetes objects: expected manifests, or the output of kubectl get with -o json or -o yaml",
            ),
            _ => (Severity::Error, None, "no Kubernetes objects: the input is empty"),
        };
        self.diagnostics.push(severity, name, line, message);
    }

    pub(crate) fn finish(mut self) -> Outcome {
        if let Some(Position { file, line }) = self.first_unshown_redefinition {
            let more = self.redefinitions - MAX_REDEFINITIONS_SHOWN;
            let message = format!("more objects are defined twice from here on ({more}); the later ones count");
            self.diagnostics.push(Severity::Warning, &file, Some(line), &message);
        }
        Outcome { diagnostics: self.diagnostics.finish(), ..self.outcome }
    }
}

fn document<'f>(file: &Arc<str>, frame: &'f Frame) -> Document<'f> {
    let Frame { json, api_version, kind, line, depth, .. } = frame;
    Document {
        position: Position { file: file.clone(), line: *line },
        api_version,
        kind,
        json,
        is_in_list: *depth > 0,
        frame,
    }
}
