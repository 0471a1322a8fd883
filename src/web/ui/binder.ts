/** Gives a function that ties a control to one of a form's texts, as in `<Field {...bind("model")} />`. */
export function binderOf<Form extends Record<string, string>>(form: Form, setForm: (form: Form) => void) {
  return (name: keyof Form & string) => ({
    name,
    value: form[name],
    onChange: ({ target }: { target: { value: string } }) => setForm({ ...form, [name]: target.value }),
  });
}
