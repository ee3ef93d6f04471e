import unittest

import tally


class TallyTest(unittest.TestCase):
    def test_words_drop_case_and_punctuation(self) -> None:
        self.assertEqual(tally.words("The cat!"), ["the", "cat"])
