import { revalidatePath } from 'next/cache';
import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { remove, write } from '../../articles';
import { isEditor } from '../../session';
import Greeting from '../greeting/page';

async function save(form) {
  'use server';
  if (!isEditor(await cookies())) redirect('/login');
  const [name, text] = [form.get('name'), form.get('text')];
  if (text) write(name, text);
  else remove(name);
  revalidatePath(`/articles/${name}`);
}

export default function Desk() {
  return (
    <form action={save}>
      <Greeting />
      <input name="name" />
      <input name="text" />
      <button>Save</button>
    </form>
  );
}
