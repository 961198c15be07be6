//! The splitter's inner loop: copies one string, object or array, 32 bytes at a time where it can.

use wide::u8x32;

use super::Cause;

/// Where in the text the splitter is.
#[derive(Debug, Default)]
pub(super) struct Scanner {
    pub(super) line: usize,
    /// The width of this line's indentation, for as long as nothing else has been seen on it.
    pub(super) indent: Option<usize>,
    /// The last byte that was neither white space nor inside a string.
    pub(super) last: u8,
    brackets: Vec<u8>,
    in_string: bool,
    escaped: bool,
}

impl Scanner {
    /// Whether a value has been started and not finished.
    pub(super) fn is_busy(&self) -> bool {
        self.in_string || !self.brackets.is_empty()
    }

    pub(super) fn abandon(&mut self) {
        self.brackets.clear();
        (self.in_string, self.escaped) = (false, false);
    }

    /// Starts a value at its opening quote or bracket.
    pub(super) fn start(&mut self, opening: u8) {
        match opening {
            b'"' => self.in_string = true,
            bracket => self.brackets.push(bracket),
        }
    }

    /// Takes one byte outside a value into account.
    pub(super) fn pass(&mut self, byte: u8) {
        match byte {
            b'\n' => (self.line, self.indent) = (self.line + 1, Some(0)),
            b' ' | b'\t' | b'\r' => self.indent = self.indent.map(|width| width + 1),
            _ => (self.last, self.indent) = (byte, None),
        }
    }

    /// Copies up to the end of the value, the end of `bytes` or a fault, and returns how many bytes that took.
    pub(super) fn copy(&mut self, bytes: &[u8], max_depth: usize, out: &mut Vec<u8>) -> (usize, Option<Cause>) {
        let mut at = 0;
        // Spaces after a tab are kept, wherever the chunk begins.
        if let Some(width) = self.indent.filter(|_| out.last() == Some(&b'\n')) {
            at = after_spaces(bytes, 0);
            self.indent = Some(width + at);
        }
        let mut copied = at;
        let fault = loop {
            if self.in_string {
                at = self.string(bytes, at);
                if self.in_string {
                    break (at < bytes.len()).then_some(Cause::OpenString);
                }
                if self.brackets.is_empty() {
                    break None;
                }
            }
            let Some(&byte) = bytes.get(at) else { break None };
            match byte {
                b'\n' => {
                    out.extend_from_slice(&bytes[copied..=at]);
                    copied = after_spaces(bytes, at + 1);
                    (self.line, self.indent) = (self.line + 1, Some(copied - at - 1));
                    at = copied;
                    continue;
                }
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    if self.last != b':' && self.brackets.last() == Some(&b'{') {
                        break Some(Cause::Unexpected(byte.into()));
                    }
                    if self.brackets.len() >= max_depth {
                        break Some(Cause::TooDeep);
                    }
                    self.brackets.push(byte);
                }
                b'}' | b']' => {
                    // In ASCII each closing bracket is two after its opening one.
                    if self.brackets.pop() != Some(byte - 2) {
                        break Some(Cause::Unexpected(byte.into()));
                    }
                    if self.brackets.is_empty() {
                        self.pass(byte);
                        at += 1;
                        break None;
                    }
                }
                _ => {}
            }
            self.pass(byte);
            at += 1;
        };
        out.extend_from_slice(&bytes[copied..at]);
        (at, fault)
    }

    /// Moves past the closing quote, or to a line break or the end of `bytes` if one of those comes first.
    #[inline]
    fn string(&mut self, bytes: &[u8], mut at: usize) -> usize {
        loop {
            if self.escaped {
                let Some(&byte) = bytes.get(at) else { return at };
                at += usize::from(byte != b'\n');
                self.escaped = false;
            }
            at = string_stop(bytes, at);
            match bytes.get(at) {
                Some(b'"') => {
                    self.in_string = false;
                    return at + 1;
                }
                Some(b'\\') => (self.escaped, at) = (true, at + 1),
                _ => return at,
            }
        }
    }
}

/// Most indents and strings end within one block, which spares the processor a branch that it cannot predict.
#[inline]
fn block(bytes: &[u8], at: usize) -> Option<u8x32> {
    bytes.get(at..)?.first_chunk().map(|chunk| u8x32::from_array(*chunk))
}

#[inline]
fn after_spaces(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = block(bytes, at) {
        let others = !block.simd_eq(u8x32::splat(b' ')).to_bitmask();
        if others != 0 {
            return at + others.trailing_zeros() as usize;
        }
        at += 32;
    }
    at + bytes[at..].iter().take_while(|&&byte| byte == b' ').count()
}

/// The next quote, backslash or line break. Most strings are too short to repay a call to `memchr`.
#[inline]
fn string_stop(bytes: &[u8], mut at: usize) -> usize {
    while let Some(block) = block(bytes, at) {
        let find = |byte: u8| block.simd_eq(u8x32::splat(byte));
        let found = (find(b'"') | find(b'\\') | find(b'\n')).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 32;
    }
    at + bytes[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | b'\n')).count()
}
