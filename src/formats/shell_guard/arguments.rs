//! Options and operands, the way that most programs read them.

/// `/bin/rm` and `RM.EXE` are both `rm`.
pub fn program_name(word: &str) -> String {
    word.rsplit(['/', '\\']).next().unwrap_or(word).to_ascii_lowercase().trim_end_matches(".exe").to_owned()
}

pub struct Arguments<'a> {
    /// `-rf` is two options; `--force` is one.
    options: Vec<(String, Option<&'a str>)>,
    pub operands: Vec<&'a str>,
    /// From the first operand on, where options end there.
    pub rest: &'a [String],
}

impl<'a> Arguments<'a> {
    /// `valued` lists, with spaces between them, the options that take a value.
    pub fn anywhere(words: &'a [String], valued: &str) -> Self {
        Self::read(words, valued, false)
    }

    /// For a program whose first operand starts a command of its own.
    pub fn leading(words: &'a [String], valued: &str) -> Self {
        Self::read(words, valued, true)
    }

    fn read(words: &'a [String], valued: &str, stops_at_operand: bool) -> Self {
        let (mut options, mut operands, mut rest) = (Vec::new(), Vec::new(), words.iter());
        while let Some(word) = rest.as_slice().first() {
            let is_option = word.starts_with('-') && word.len() > 1;
            if !is_option && stops_at_operand {
                break;
            }
            rest.next();
            if word == "--" {
                break;
            } else if !is_option {
                operands.push(word.as_str());
            } else if word.starts_with("--") {
                let (name, value) = word.split_once('=').map_or((word.as_str(), None), |(name, it)| (name, Some(it)));
                let value = value.or_else(|| is_listed(valued, name).then(|| rest.next())?.map(String::as_str));
                options.push((name.to_owned(), value));
            } else {
                for (at, letter) in word.char_indices().skip(1) {
                    let (name, attached) = (format!("-{letter}"), &word[at + letter.len_utf8()..]);
                    if is_listed(valued, &name) {
                        let value = if attached.is_empty() { rest.next().map(String::as_str) } else { Some(attached) };
                        options.push((name, value));
                        break;
                    }
                    options.push((name, None));
                }
            }
        }
        let rest = rest.as_slice();
        operands.extend(rest.iter().map(String::as_str));
        Self { options, operands, rest }
    }

    /// A long option may be cut short, as git and the GNU tools allow.
    pub fn has(&self, names: &str) -> bool {
        let abbreviates = |given: &str| given.len() > 3 && names.split(' ').any(|name| name.starts_with(given));
        self.options.iter().any(|(given, _)| is_listed(names, given) || abbreviates(given))
    }

    pub fn value(&self, names: &str) -> Option<&'a str> {
        self.options.iter().rev().find(|(given, _)| is_listed(names, given))?.1
    }
}

fn is_listed(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}
