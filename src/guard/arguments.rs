//! Sorts the words of a command into options and operands, the way that most programs do.
//!
//! Here a list of options is one string with spaces between the names, such as `"-f --force"`.

/// `/bin/rm` and `RM.EXE` are both `rm`.
pub fn program_name(word: &str) -> String {
    let file_name = word.rsplit(['/', '\\']).next().unwrap_or(word);
    file_name.to_ascii_lowercase().trim_end_matches(".exe").to_owned()
}

pub struct Arguments<'a> {
    /// Each option has a name and perhaps a value. `-rf` is two options, and `--force` is one.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// The words after the options end, which is at `--` or, for `leading`, at the first operand.
    pub rest: &'a [String],
}

impl<'a> Arguments<'a> {
    /// Reads options wherever they stand. `valued` lists the options that take a value.
    pub fn anywhere(words: &'a [String], valued: &str) -> Self {
        Self::read(words, valued, false)
    }

    /// Reads options only up to the first operand, for a program whose operands are a command of their own.
    pub fn leading(words: &'a [String], valued: &str) -> Self {
        Self::read(words, valued, true)
    }

    fn read(words: &'a [String], valued: &str, stops_at_operand: bool) -> Self {
        let mut arguments = Self { options: Vec::new(), operands: Vec::new(), rest: words };
        while let Some((word, after)) = arguments.rest.split_first() {
            let is_option = word.starts_with('-') && word.len() > 1;
            if !is_option && stops_at_operand {
                break;
            }
            arguments.rest = after;
            if word == "--" {
                break;
            } else if word.starts_with("--") {
                arguments.read_long_option(word, valued);
            } else if is_option {
                arguments.read_short_options(word, valued);
            } else {
                arguments.operands.push(word);
            }
        }
        arguments.operands.extend(arguments.rest.iter().map(String::as_str));
        arguments
    }

    fn read_long_option(&mut self, word: &'a str, valued: &str) {
        let (name, value) = match word.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None if is_listed(valued, word) => (word, self.take_word()),
            None => (word, None),
        };
        self.options.push((name.to_owned(), value));
    }

    /// The first letter that takes a value takes the rest of the word, or else the next word.
    fn read_short_options(&mut self, word: &'a str, valued: &str) {
        for (at, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if is_listed(valued, &name) {
                let attached = &word[at + letter.len_utf8()..];
                let value = if attached.is_empty() { self.take_word() } else { Some(attached) };
                self.options.push((name, value));
                return;
            }
            self.options.push((name, None));
        }
    }

    fn take_word(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    /// Tells whether one of `names` was given. A long option may be cut short, as git and the GNU tools allow.
    pub fn has(&self, names: &str) -> bool {
        let abbreviates = |given: &str| given.len() > 3 && names.split(' ').any(|name| name.starts_with(given));
        self.options.iter().any(|(given, _)| is_listed(names, given) || abbreviates(given))
    }

    /// Returns the value of the last of `names` that was given.
    pub fn value(&self, names: &str) -> Option<&'a str> {
        let (_, value) = self.options.iter().rfind(|(given, _)| is_listed(names, given))?;
        *value
    }
}

fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
