import { cookies } from 'next/headers';
import { redirect } from 'next/navigation';
import { SESSION } from '../../session';

async function enter(form) {
  'use server';
  (await cookies()).set(SESSION, form.get('password'), { httpOnly: true });
  redirect('/desk');
}

export default function Login() {
  return (
    <form action={enter}>
      <input name="password" type="password" />
      <button>Enter</button>
    </form>
  );
}
