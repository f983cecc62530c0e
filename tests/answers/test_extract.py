import pytest

from minicpm_math.answers.extract import boxes, final_answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (r"\boxed{\frac{1}{2}}", r"\frac{1}{2}"),
        (r"\boxed {\{1\}} is it", r"\{1\}"),
        (r"\boxed{\left\{ x \right.}", r"\left\{ x \right."),
        (r"so $\boxed 12$.", "12"),
        (r"\fbox{3}", "3"),
        (r"\boxed{\boxed{3}}", "3"),
        (r"The answer is \boxed{4}, not \boxed{5}.", "4"),
        ("So the answer must be $42$, as required.", "42"),
        ("The final result is 42 (since 6*7=42).", "42"),
        (r"\boxed{4}. I put it in \boxed{} as asked.", "4"),
        (r"\boxed{ never closed. Again: \boxed{4}", "4"),
        (r"\boxed{3} is a bound. The value is \boxed{4}.", "4"),
        (r"\boxed{4}, that is, \boxed{4}", "4"),
        (r"\boxed{4} and \boxed{4}", "4"),
        (r"$\boxed{\frac12}$ or $\boxed{0.5}$", "0.5"),
        (r"$\boxed{\sqrt8}$, or equivalently $\boxed{2\sqrt2}$", r"2\sqrt2"),
        (r"$\boxed{\frac12}$ or 50\%", r"\frac12"),
        (r"$\boxed{\frac13}$, or about 0.33", r"\frac13"),
        (r"$\frac{1}{2}$ or $\boxed{0.5}$", "0.5"),
        (r"Maybe \boxed{3}? Wait, that is wrong. It is \boxed{4}.", "4"),
        (r"Lemma: \boxed{n \le 9}. Either n is odd or n is even. Both give \boxed{4}.", "4"),
        (r"\boxed{n \le 9}. The least n may be found by hand: \boxed{4}.", "4"),
        (r"\boxed{4}, whether n is 1 or 2", "4"),
        (r"We get a=\boxed{3} and therefore the sum is \boxed{10}", "10"),
        (r"The area is \boxed{12}, and the answer is \boxed{17}", "17"),
        (r"\boxed{40}. No, that is wrong. The answer is 44.", "44"),
        (r"$\boxed{2}$ and $\boxed{3}$", "2, 3"),
        (r"\(\boxed{1}\), \(\boxed{2}\), and \(\boxed{3}\).", "1, 2, 3"),
        ("\\[\\boxed{1}\\]\nand\n\\[\\boxed{2}\\]", "1, 2"),
        (r"\[\boxed{1} \quad\text{and}\quad \boxed{2}\]", "1, 2"),
        (r"First \boxed{9}. The roots are \boxed{2} and \boxed{3}", "2, 3"),
        (r"$a=\boxed{2}$ and $b=\boxed{2}$", "a=2, b=2"),
        (r"$x=\boxed{2}$ or $x=\boxed{3}$", "2, 3"),
        (r"\boxed{f(x)=0} or \boxed{f(x)=x}", "f(x)=0, f(x)=x"),
        (r"The minimum is \boxed{2} and the maximum is \boxed{5}.", "2, 5"),
        (r"<think>\boxed{1}</think>\boxed{2}", "2"),
        (r"\boxed{1}</think>The answer is 2.", "2"),
        ("The final answer is $\\frac{3}{4}$. I hope it is correct.", r"\frac{3}{4}"),
        ("**Final Answer:**\n\n$$\n2.5\n$$", "2.5"),
        ("### Final answer\n17", "17"),
        ("The answer is **1,024**.", "1,024"),
        ("The answer is: 12, because 3 times 4 is 12.", "12"),
        ("The answer is 5!", "5!"),
        ("The answer is 3. Hmm, no. The answer is 4.", "4"),
        ("Adding up.\nTherefore, the number of ways is 36.", "36"),
        ("Work.\n#### 72", "72"),
        ("<answer>72</answer>", "72"),
        ("所以答案是 72。", "72"),
        ("</think>\n42", "42"),
    ],
)
def test_final_answer(response, answer):
    assert final_answer(response) == answer


@pytest.mark.parametrize(
    "response",
    [
        "",
        r"\boxed{}",
        r"<think>It is \boxed{4}",
        r"<think>The answer is \boxed{4}</think>",
        r"<think>\boxed{4}</think>I ran out of ideas.",
        r"Lemma: \boxed{3}. So the answer is \boxed{\frac{3}{",
        r"The answer is \boxed{12",
        r"Lemma: \boxed{3}. So the answer is \boxed",
        r"\boxed{20} or \boxed{21}",
        r"\boxed{20} (or possibly \boxed{21})",
        r"\boxed{20}, or, if order matters, \boxed{21}",
        r"\boxed{20} if order matters, or \boxed{21} if not",
        r"It might be \boxed{20}. Or perhaps \boxed{21}.",
        r"It is \boxed{20}. Alternatively, the answer could be \boxed{21}.",
        r"Maybe x=\boxed{20} or x=\boxed{21}, I am not sure",
        r"\boxed{20} or 21",
        r"$\boxed{20}$ (or maybe $21$)",
        r"\boxed{20}, but it could also be 21.",
        r"It is either 20 or \boxed{21}",
        r"The answer is not \boxed{5}.",
        r"I am torn between 5 and \boxed{6}.",
        r"\boxed{5}. Hmm, or is it \boxed{6}?",
        "The answer is 20 or 21.",
        "The answer is not 20.",
        "The answer is at least 20.",
        "If the answer is 20, we have a contradiction.",
        "I don't think the answer is 20.",
        "The answer is 20. Wait, I forgot a case",
        "The answer is",
        "We tried 3 cases and got 20",
        "So the first term is 3. Next we compute",
    ],
)
def test_no_answer(response):
    assert final_answer(response) is None


def test_boxes_are_complete_outermost_and_in_order():
    text = r"\boxed{a{b}} } \boxed{\boxed{c}} \boxed{} \boxed{d \boxed{e}"
    assert boxes(text) == ["a{b}", r"\boxed{c}", "", "e"]
