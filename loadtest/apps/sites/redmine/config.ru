# Debian's Redmine, with an instance folder and a database of its own, which are filled at the start.
require '/usr/share/redmine/config/environment'

ActiveRecord::Migration.verbose = false
ActiveRecord::MigrationContext.new(Rails.root.join('db/migrate').to_s, ActiveRecord::SchemaMigration).migrate
ActiveRecord::Base.descendants.each(&:reset_column_information)
Redmine::DefaultData::Loader.load('en')
Setting.rest_api_enabled = '1'
Setting.login_required = '0'
Setting.notified_events = []
Setting.gravatar_enabled = '0'

def add_issue(project, author, subject)
  Issue.create!(project: project, author: author, subject: subject, tracker: project.trackers.first)
end

members = JSON.parse(ENV.fetch('SITE_KEYS')).map do |name, key|
  User.create!(login: name, firstname: name, lastname: 'Account', mail: "#{name}@site.test",
               password: ENV.fetch('SITE_PASSWORD')).tap do |user|
    user.pref.update!(recently_used_projects: 0) # or a GET would change the menu of the next page
    Token.create!(user: user, action: 'api').update_column(:value, key)
  end
end

# Issues 1 to 6 are public. Then each member has a private project with one issue and its attachment.
open = Project.create!(name: 'Open', identifier: 'open', is_public: true)
6.times { |number| add_issue(open, members.last, "Public issue #{number + 1}") }
members.each do |user|
  project = Project.create!(name: "Of #{user.login}", identifier: user.login, is_public: false)
  Member.create!(project: project, user: user, roles: [Role.givable.first])
  Attachment.create!(container: add_issue(project, user, "Private to #{user.login}"), author: user,
                     file: "// Private to #{user.login}", filename: 'notes.js')
end

# Issues 10 to 49 are the long tail.
40.times { |number| add_issue(open, members.last, "Old issue #{number + 1}") }

# Pages say how long ago things happened, and that must not change during a run.
members.each(&:atom_key) # or the first page that shows it would create it
[Issue, Attachment, Token].each { |model| model.update_all(created_on: 100.days.ago) }
Issue.update_all(updated_on: 100.days.ago)

run Rails.application
